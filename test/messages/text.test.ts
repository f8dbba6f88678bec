import fc from "fast-check";
import { expect, test } from "vitest";
import { textOf } from "../../src/demo/slack/reading.ts";
import { messageContent } from "../../src/demo/slack/validation.ts";
import { bold, code } from "../../src/runs/phrase.ts";
import { helpMessage, listing } from "../../src/slack/messages/answers.ts";
import { USAGE } from "../../src/slack/grammar/usage.ts";
import { mrkdwn } from "../../src/slack/messages/blocks.ts";
import { inlineOrFile, isDocument, page, pagesOf } from "../../src/slack/messages/documents.ts";

const accepted = (message: object) => messageContent(JSON.parse(JSON.stringify(message)));
const pieces = fc.constantFrom(
  "<!channel>",
  "<@U1>",
  "&",
  "`",
  "*",
  "\n",
  "\r\n",
  '"',
  "\u0001",
  "鍵",
  "😀",
  "plain ",
);
const texts = fc
  .array(fc.tuple(pieces, fc.nat(400)))
  .map((runs) => runs.map(([piece, times]) => piece.repeat(times)).join(""));

test("no text becomes a mention or a link, wherever it is cut", () => {
  fc.assert(
    fc.property(texts, fc.integer({ min: 10, max: 2900 }), (text, most) => {
      for (const part of [text, code(text), bold(text)])
        expect(mrkdwn([part], most)).not.toMatch(/[<>]|&(?!amp;|lt;|gt;)/);
    }),
    { seed: 1 },
  );
});

test("any text can be read whole: inline, as a file, or in pages that Slack accepts", () => {
  fc.assert(
    fc.property(texts, (body) => {
      const content = inlineOrFile({ comment: ["The diff"], name: "a.diff", body });
      expect(isDocument(content) ? content.body : textOf(accepted(content))).toContain(body);
      const pages = pagesOf(body);
      expect(pages.join("")).toBe(body);
      for (const [index, text] of pages.entries())
        expect(textOf(accepted(page(["The diff"], "id", pages, index)))).toContain(text);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a listing counts all that it leaves out", () => {
  const items = Array.from({ length: 50 }, (_, index) => [`item ${index} ${"x".repeat(300)}`]);
  const text = textOf(accepted(listing(["Runs"], items, { empty: [], next: [], total: 200 })));
  expect(text).toContain(`… and ${200 - text.match(/^item/gm)!.length} more.`);
});

test("help shows every command", () => {
  const text = textOf(accepted(helpMessage(["infra"])));
  expect(USAGE.filter(({ syntax }) => !text.includes(syntax))).toEqual([]);
});
