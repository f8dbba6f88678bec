import { DEV_A, textOf, type Team } from "./team.ts";

/** Types `/tf import TEXT`, and resolves with its card once planning is over. */
export async function askImport(team: Team, text: string, timeoutMs?: number) {
  const card = await team.request(DEV_A, `import ${text}`);
  await team.waitFor(() => !/^\S+ (Queued|Preparing|Planning)/.test(textOf(card)), timeoutMs);
  return card;
}
