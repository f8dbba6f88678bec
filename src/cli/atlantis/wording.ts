// A translation as lines of tfchat.yml, and as a report.
import { Document, isScalar, visit } from "yaml";
import { coversDir } from "../../config/rules.ts";
import { rootLabel } from "../../runs/names.ts";
import type { Gap } from "./gaps.ts";
import { asWritten, type Rule } from "./rules.ts";
import type { Translation } from "./translate.ts";

const ITEMS_NAMED = 8;
const WIDTH = 100;

const COMMENTS: Record<string, string> = {
  autoplan: "Plans each pull request unasked. It needs GitHub's webhook.",
  merge_after_apply: "Atlantis's automerge.",
  parallel_roots: "One root at a time, as in Atlantis.",
  require: "Asked of GitHub before an apply, on top of the approval in Slack.",
  policies: "conftest policies, which every plan must pass.",
  steps: "The run, env and multienv steps of the workflow.",
  add: "Projects that tfchat would not take for roots by itself.",
  ignore: "Atlantis does not plan these.",
  planners: "In place of Atlantis's limits on planning.",
};

function yamlOf(value: object): string[] {
  const document = new Document(value, { aliasDuplicateObjects: false });
  const isOneLine = (item: unknown) => isScalar(item) && !String(item.value).includes("\n");
  visit(document, { Seq: (_, list) => void (list.flow = list.items.every(isOneLine)) });
  const text = document.toString({
    blockQuote: "literal",
    lineWidth: WIDTH,
    minContentWidth: 1000,
    flowCollectionPadding: false,
  });
  return text.trimEnd().split("\n");
}

const indented = (lines: string[]) => lines.map((line) => line && `  ${line}`);

function commented(keys: object): string[] {
  return Object.entries(asWritten(keys)).flatMap(([key, value]: [string, unknown]) => [
    ...(COMMENTS[key] ? [`# ${COMMENTS[key]}`] : []),
    ...yamlOf({ [key]: value }),
  ]);
}

function ruleLines({ match, workspace, keys }: Rule, { projects }: Translation): string[] {
  const renamed = projects
    .filter(
      ({ dir, workspace: own, written }) => coversDir(dir, match) && own !== (written.workspace || "default"),
    )
    .flatMap((project) => (project.written.name ? `${project.written.name} is ${rootLabel(project)}` : []));
  const comments = [
    ...(keys.workspaces ? renamed.map((sentence) => `The project ${sentence}.`) : []),
    ...(match.some((glob) => glob.includes("@("))
      ? ["@(NAME) is that folder without the roots beneath it."]
      : []),
    ...(keys.apply_from === "none"
      ? ["Remove apply_from: none once you have replaced what is listed at the end."]
      : []),
  ];
  const written = asWritten({ match, workspace, ...keys });
  const rule = { ...written, match: match.length === 1 ? written.match[0] : written.match };
  return [...comments.map((comment) => `# ${oneLine(comment)}`), ...yamlOf([rule])];
}

const oneLine = (text: string) => text.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ");

/** The repository's keys, without indentation. */
export function configLines(translation: Translation): string[] {
  const { keys, roots, rules } = translation;
  const corrections = Object.fromEntries(Object.entries(roots).filter(([, dirs]) => dirs.length > 0));
  const sections = [
    commented(keys),
    Object.keys(corrections).length > 0 ? ["roots:", ...indented(commented(corrections))] : [],
    rules.length > 0 ? ["rules:", ...indented(rules.flatMap((rule) => ruleLines(rule, translation)))] : [],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? [...lines, ""] : []));
}

/** Each gap once, with the roots that have it. */
function merged({ gaps, projects }: Translation): (Gap & { roots: Set<string> })[] {
  const found = new Map<string, Gap & { roots: Set<string> }>();
  for (const [own, label] of [
    [gaps],
    ...projects.map((one) => [one.gaps, rootLabel(one)] as const),
  ] as const) {
    for (const gap of own) {
      const name = `${gap.what}\n${gap.instead}`;
      const entry = found.get(name) ?? { ...gap, roots: new Set<string>() };
      if (label) entry.roots.add(label);
      found.set(name, entry);
    }
  }
  return [...found.values()];
}

/** What was not translated, and what to do instead. */
export function reportLines(translation: Translation): string[] {
  const found = merged(translation);
  const all = found.filter(({ isNeedless }) => !isNeedless);
  const needless = found.flatMap(({ what, isNeedless }) => (isNeedless ? `- ${what}` : []));
  if (needless.length > ITEMS_NAMED)
    needless.splice(ITEMS_NAMED, Infinity, `- and ${needless.length - ITEMS_NAMED} more`);
  function section(heading: string, gaps: typeof all): string[] {
    const items = gaps.flatMap(({ what, instead, roots }) => {
      const named = [...roots].slice(0, ITEMS_NAMED).join(", ");
      const more = roots.size > ITEMS_NAMED ? ` and ${roots.size - ITEMS_NAMED} more` : "";
      const isEverywhere = roots.size === 0 || (roots.size > 1 && roots.size === translation.projects.length);
      return [`- ${what}`, ...(isEverywhere ? [] : [`  In ${named}${more}.`]), `  ${instead}`];
    });
    return items.length > 0 ? [heading, ...items.map(oneLine), ""] : [];
  }
  const steps = new Set(
    translation.projects
      .flatMap(({ settings }) => Object.values(settings.steps ?? {}).flat())
      .map(({ name }) => name),
  );
  const variables = new Set(
    JSON.stringify([translation.keys, translation.rules], (key, value: unknown) =>
      key === "steps" ? undefined : value,
    ).match(/(?<=(?<!\$)\$\{)\w+(?=\})/g),
  );
  return [
    ...section(
      "Not translated, and could stop an apply or change it. These roots have apply_from: none until you remove it:",
      all.filter(({ blocks }) => blocks),
    ),
    ...section(
      "Not translated:",
      all.filter(({ blocks }) => !blocks),
    ),
    ...(needless.length > 0
      ? [
          "Left out, since they only print, clean up, or do what tfchat does anyway:",
          ...needless.map(oneLine),
          "",
        ]
      : []),
    ...(steps.size > 0
      ? [
          `These became steps: ${[...steps].join(", ")}. Install their programs on the workers. Each has 10 minutes, unless you set its timeout_minutes.`,
        ]
      : []),
    ...(variables.size > 0
      ? [`Set these on the workers, as on the Atlantis server: ${[...variables].join(", ")}.`]
      : []),
    "The server's flags and environment are in neither file. docs/atlantis.md says which of them to carry over.",
  ];
}
