/* Works around several faults of NNG 1 that no option avoids; docs/nng.md describes them.
 *
 * The linker sends NNG's own calls of five of its functions here; nng.cmake arranges that. A read
 * or a write that NNG has dropped then fails, every redial is refused, stopping an operation waits
 * for its callback, and a peer that hangs up counts as a reset. */
#pragma once

/* Call it before anything else of NNG's, on the one thread that will start dialers. */
void nng_workarounds_init(void);
