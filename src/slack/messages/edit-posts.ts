import { code, say, sha } from "../../runs/phrase.ts";
import { sentence } from "./blocks.ts";
import { inlineOrFile } from "./documents.ts";
import type { OneOff, Outbox } from "./posts.ts";

/** What became of the commit that a run wrote. */
export function editPosts({ view: { run }, enclosures }: Outbox): OneOff[] {
  const { edit } = run;
  if (edit?.stage === "found") return [{ key: "edit", contents: async () => [sentence(edit.summary)] }];
  if (edit?.stage !== "pushed" && edit?.stage !== "preview") return [];
  const { summary, byHand } = edit;
  const contents = async () => {
    if (edit.stage === "pushed")
      return [sentence(say`Pushed ${sha(edit.commit)} to ${code(edit.branch)}. ${summary}`)];
    const said = sentence(say`${summary}\nNothing was pushed: ${edit.whyNotPushed ?? []}`);
    const { text: body } = await enclosures({ text: [], attachment: byHand.text });
    if (body === undefined) return [said, sentence(say`The change has expired, or cannot be decrypted.`)];
    const name = edit.request.kind;
    if (!byHand.command)
      return [said, inlineOrFile({ comment: say`To make the change yourself:`, name: `${name}.sh`, body })];
    // Copied from a message, a patch would lose its tabs and line ends.
    const comment = say`To make the change yourself, run ${code(`${byHand.command} ${name}.patch`)} at the top of your clone. Then commit, push to a branch, and plan it.`;
    return [said, { comment, name: `${name}.patch`, body }];
  };
  return [{ key: "edit", contents }];
}
