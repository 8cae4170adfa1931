// Fetches status.json, and says in words why if that fails.
/* global AbortSignal, URL, fetch, location */

const PATIENCE_MS = 5000;
const LONGEST_REASON = 200;

export class SignInNeeded extends Error {}

// The node explains a refusal in a line of plain text. A proxy may send a whole page, or nothing.
async function explain(response) {
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  const text = isPlain ? (await response.text().catch(() => "")).trim() : "";
  const isReason = text.length > 0 && text.length <= LONGEST_REASON && !/[<\n]/.test(text);
  return isReason ? text : `the answer was HTTP ${response.status}`;
}

export async function fetchStatus() {
  // fetch() refuses a relative address on a page whose own address holds credentials.
  const address = new URL("status.json", location.origin + location.pathname);
  const response = await fetch(address, {
    // With this header, a refused password does not open the browser's dialog.
    headers: { "X-Requested-With": "fetch" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("this node does not answer");
  });
  if (response.status === 401) throw new SignInNeeded("the password is no longer accepted");
  if (!response.ok) throw new Error(await explain(response));
  const status = await response.json().catch(() => null);
  if (!Array.isArray(status?.nodes)) throw new Error("the answer was not a status");
  // A balancer may lead to a node of an earlier release.
  const none = { by_messages: [], by_bytes: [] };
  return { missing: [], cuts: [], top_channels: none, top_publishers: none, ...status };
}
