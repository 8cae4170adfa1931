/* Works around three faults of NNG 1 that no option avoids; docs/nng.md describes them.
 *
 * The linker sends NNG's own calls of four of its functions here; nng.cmake arranges that. A read
 * or a write that NNG has dropped then fails, every redial is refused, and stopping an operation
 * waits for its callback. */
#pragma once

/* Call it before anything else of NNG's, on the one thread that will start dialers. */
void nng_workarounds_init(void);
