// The people and channels of the demo's workspace.

export const ALICE = "U0ALICE";
export const BOB = "U0BOB";
export const INFRA = "C0INFRA";
/** Where the first apply happens, out of the stories' way. */
export const SETUP = "C0SETUP";

export const DEMO_WORKSPACE = {
  users: { [ALICE]: { name: "Alice" }, [BOB]: { name: "Bob" } },
  channels: { [INFRA]: { name: "infra" }, [SETUP]: { name: "setup" } },
};
