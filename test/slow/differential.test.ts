import { loadCases, type SettingName } from "../differential/case.ts";
import { compareWithBareTool } from "../differential/suite.ts";

/** What CI has time for: each engine, with and without the sandbox, and one case of each kind. */
const SAMPLE: Record<string, SettingName> = {
  "apply-fails.terraform": "open",
  "archive.terraform": "sandbox-handover",
  "attributes.terraform": "sandbox-handover",
  "encryption.opentofu": "sandbox-handover",
  "file-kinds.terraform": "sandbox-handover",
  "git-history.terraform": "open",
  "lifecycle.opentofu": "sandbox-handover",
  "module-branch-moves.terraform": "sandbox-handover",
  "odd-paths.terraform": "open",
  "path-in-plan.terraform": "open",
  "secrets.terraform": "sandbox-handover",
  "submodule-git.terraform": "sandbox-handover",
  "tg-dependency.opentofu": "sandbox-handover",
  "tg-hooks.terraform": "sandbox-handover",
  "tg-repository-root.terraform": "open",
  "variables.terraform": "sandbox-handover",
};

const cases = loadCases();

compareWithBareTool(
  Object.entries(SAMPLE).map(([id, setting]) => {
    const chosen = cases.find((testCase) => testCase.id === id && testCase.settings.includes(setting));
    if (!chosen) throw new Error(`There is no case ${id} for the setting ${setting}`);
    return { ...chosen, settings: [setting] };
  }),
);
