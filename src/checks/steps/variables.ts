// The NAME=VALUE lines that a step writes to the file TFCHAT_ENV.
import type { StepPhase } from "../../runs/steps.ts";

const LINE = /^\s*(?:export\s+)?([A-Za-z_][\w.-]*)=([^\0]*)$/;

/** A step may run the branch's code, and these reach further than its job. */
const REFUSED: [names: RegExp, why: string][] = [
  [/^(TFCHAT_.*|TF_(WORKSPACE|DATA_DIR|INPUT|IN_AUTOMATION|PLUGIN_.*))$/, "tfchat sets it"],
  [/^TF_CLI_ARGS/, "give the engine's arguments in tfchat.yml"],
  // The shell and bubblewrap that start a command read these outside the sandbox.
  [
    /^((LD|DYLD|GLIBC|MALLOC|BASH)_.*|(GCONV_|LOC|NLS)?PATH|ENV|(SHELL|BASH)OPTS|PS4|IFS|HOME|TMPDIR)$/,
    "it bears on how programs start. Set it under env in tfchat.yml",
  ],
  [
    /^(TF_CLI_CONFIG_FILE|TERRAFORM_CONFIG|XDG_.*|SSL_CERT_(FILE|DIR)|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy)$/,
    "it bears on the providers that all jobs share. Set it under env in tfchat.yml",
  ],
];

const ENGINE_SETTING = /^(TF|TOFU|TG|TERRAGRUNT)_/;
const ENGINE_CREDENTIAL = /^TF_(TOKEN_.+|HTTP_(USERNAME|PASSWORD)|ENCRYPTION)$/;

export interface StepVariables {
  variables: Record<string, string>;
  /** Of lines that cannot be used too. */
  secrets: string[];
  /** Why none of them can be set. It quotes no value. */
  problem?: string;
}

export function readVariables(text: string, phase: StepPhase): StepVariables {
  const found: StepVariables = { variables: {}, secrets: [] };
  for (const [index, line] of text
    .replace(/^\uFEFF/, "")
    .split(/\r?\n/)
    .entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, value = line] = LINE.exec(line) ?? [];
    found.secrets.push(value);
    const why = name && whyRefused(name, phase);
    if (!name) found.problem ??= `line ${index + 1} of its TFCHAT_ENV is not NAME=VALUE`;
    else if (why) found.problem ??= `it cannot set ${name}: ${why}`;
    else found.variables[name] = value;
  }
  return found;
}

function whyRefused(name: string, phase: StepPhase): string | undefined {
  if (phase === "before_apply" && ENGINE_SETTING.test(name) && !ENGINE_CREDENTIAL.test(name))
    return "that could change what is applied";
  return REFUSED.find(([names]) => names.test(name))?.[1];
}
