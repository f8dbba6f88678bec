import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { lockProviders } from "../../src/terraform/providers/lock-providers.ts";
import { LOCK } from "../support/bare-lock.ts";

test("a provider whose checksums no source can give does not pass for locked", async () => {
  const tree = mkdtempSync(join(tmpdir(), "tfchat-lock-"));
  onTestFinished(() => rmSync(tree, { recursive: true }));
  const address = "registry.opentofu.org/hashicorp/null";
  writeFileSync(join(tree, LOCK), `provider "${address}" {\n  version = "3.1.0"\n}\n`);
  const config = join(tree, "tofurc");
  writeFileSync(
    config,
    `provider_installation {
      filesystem_mirror {
        path    = "${tree}"
        include = ["acme/*"]
      }
      oci_mirror {
        repository_template = "localhost/$\${namespace}/$\${type}"
        include             = ["hashicorp/*"]
      }
    }\n`,
  );
  const folder = {
    stepSite: { sandbox: { env: { TF_CLI_CONFIG_FILE: config } } },
    engine: { name: "opentofu" },
    codePlace: { tree, workingDir: "." },
  };
  expect(await lockProviders(folder as never, ["darwin_arm64"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`serves ${address}`),
  });
});
