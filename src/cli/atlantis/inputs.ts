import { posix } from "node:path";
import picomatch from "picomatch";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { excerpt } from "./gaps.ts";
import type { Project } from "./project.ts";

const TERRAFORM_CODE = /\.(tf\*?|tfvars\*?|tofu|hcl)(\.json)?$/;

/** Sets `inputs` from when_modified, without the Terraform code that tfchat follows by itself. */
export function translateInputs(projects: Project[], layout: Layout): void {
  const paths = [...layout.tree.entries.keys()];
  const known = new Map<string, string[]>();
  function filesMatching(glob: string): string[] {
    const isMatch = picomatch(glob, { dot: true, nonegate: true });
    const files = known.get(glob) ?? paths.filter((path) => isMatch(path));
    known.set(glob, files);
    return files;
  }

  for (const project of projects) {
    const followed = new Set(rootIn(layout, project)?.files);
    const patterns = (project.written.autoplan?.when_modified ?? []).map((pattern) => pattern.trim());
    const inputs = patterns.flatMap((pattern) => {
      if (pattern.startsWith("!")) {
        project.gaps.push({
          what: `the exception ${excerpt(pattern)} in when_modified`,
          instead: "A change there plans the root too, if the root reads the file or inputs names it.",
        });
        return [];
      }
      // To Atlantis, ** crosses folders wherever it stands.
      const own = posix
        .normalize(pattern.replaceAll(/\*\*(?=[^/*])/g, "**/*").replace(/^\/+/, ""))
        .replace(/\/$/, "");
      const glob = posix.join(project.dir, own);
      if (!pattern || glob.startsWith("../") || /^atlantis\.ya?ml$/.test(glob)) return [];
      if (TERRAFORM_CODE.test(glob) && filesMatching(glob).every((path) => followed.has(path))) return [];
      if (own === ".") return "./**";
      // Either spelling lets the roots that have the same pattern share a rule.
      return own.startsWith("..") ? glob.replace(/^\.$/, "**").replace(/^!/, "/!") : `./${own}`;
    });
    project.settings.inputs = [...new Set(inputs)];
  }
}
