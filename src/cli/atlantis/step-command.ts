// The program and arguments of a step that does what one of Atlantis's did.
import { posix } from "node:path";
import type { ScriptStep } from "./files.ts";
import { FROM_SERVER } from "./shell.ts";

const SH_LIKE = /^(ba|da|z|k|a)?sh$/;

/** The sh of Atlantis's Alpine image takes these, and Debian's does not. */
const BEYOND_SH = /\$\{\w+(\/|:[\d:])|\[\[ | == |&>|\bpipefail\b|\becho -e |(^|[;&] *)(source|function) /m;

/** Atlantis shows even hidden output when the step fails. */
const HIDDEN = `output=$("$@" 2>&1) && exit
status=$?; printf '%s\\n' "$output"; exit $status`;
const SILENT = `"$@" >/dev/null 2>&1`;

const settingOne = (name: string) => `value=$("$@") || exit
[ "$(printf %s "$value" | wc -l)" -eq 0 ] || { echo "${name} has several lines" >&2; exit 1; }
printf '${name}=%s\\n' "$value" >> "$TFCHAT_ENV"`;

/** From A=1,B="x,y",C='z' to a line for each. */
const SETTING_MANY = String.raw`pairs=$("$@") || exit
printf '%s\n' "$pairs" | awk '{ gsub(/^[ \t]+|[ \t\r]+$/, "") }
{ while ($0 != "") {
    if (!match($0, /^[A-Za-z0-9_]+=("([^"\\]|\\.)*"|\047[^\047]*\047|[^,"\047]*)(,|$)/)) exit 1
    pair = substr($0, 1, RLENGTH); $0 = substr($0, RLENGTH + 1); sub(/,$/, "", pair)
    at = index(pair, "="); value = substr(pair, at + 1)
    if (value ~ /^"/) gsub(/\\"/, "\"", value)
    if (value ~ /^["\047]/) value = substr(value, 2, length(value) - 2)
    print substr(pair, 1, at) value
} }' >> "$TFCHAT_ENV" || { echo "The output is not NAME=VALUE,NAME=VALUE" >&2; exit 1; }`;

/** In double quotes, where only the server's variables are filled in. */
export function quoted(value: string): string {
  return `"${value.replaceAll(/["\\$`]/g, "\\$&").replaceAll(FROM_SERVER, "$")}"`;
}

/** `variables` are words of sh. The script itself is passed whole, to the shell that it was written for. */
export function commandOf(step: ScriptStep, variables: Map<string, string>): string[] {
  const { script } = step;
  const shell = step.shell.join(" ") === "sh -c" && BEYOND_SH.test(script) ? ["bash", "-c"] : step.shell;
  const exports =
    variables.size > 0 ? [`export ${[...variables].map((pair) => pair.join("=")).join(" ")}`] : [];
  const wrapper = wrapperOf(step);
  if (!wrapper && (exports.length === 0 || SH_LIKE.test(posix.basename(shell[0] ?? ""))))
    return [...shell, [...exports, script].join("\n")];
  return ["sh", "-c", [...exports, wrapper ?? 'exec "$@"'].join("\n"), "sh", ...shell, script];
}

function wrapperOf(step: ScriptStep): string | undefined {
  if (step.kind === "env") return settingOne(step.name);
  if (step.kind === "multienv") return SETTING_MANY;
  return { shown: undefined, hidden: HIDDEN, filtered: SILENT }[step.output];
}
