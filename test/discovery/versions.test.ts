import { expect, test } from "vitest";
import { versionChanges } from "../../src/discovery/version-changes.ts";
import { call, RESOURCE, sample } from "./sample.ts";

const lock = (versions, host = "registry.terraform.io") =>
  Object.entries(versions)
    .map(
      ([name, version]) =>
        `provider "${host}/${name}" {\n  version = "${version}"\n  hashes = [\n    "h1:x",\n  ]\n}\n`,
    )
    .join("\n");
const needs = (version) =>
  `terraform {\n  required_providers {\n    aws = { source = "hashicorp/aws", version = "${version}" }\n  }\n}\n`;
const unit = (source) => `terraform {\n  source = "${source}"\n}\n`;

async function changes(before, after) {
  const was = await sample(before);
  const found = await versionChanges(was.layout, (await was.change(after)).layout, {
    dir: "app",
    workspace: "default",
  });
  return found?.map(({ kind, name, from, to }) => `${kind} ${name}: ${from ?? "new"} → ${to}`);
}

test("providers go by the lock file, through a link too, and by their constraints where there is none", async () => {
  const locked = {
    "app/main.tf": needs(">= 5") + RESOURCE,
    "app/.terraform.lock.hcl": { symlink: "../shared.hcl" },
    "shared.hcl": lock({ "hashicorp/aws": "5.1.0", "hashicorp/null": "3.2.0" }),
  };
  const newer = lock(
    { "hashicorp/aws": "6.0.0", "hashicorp/null": "3.2.0", "acme/dns": "1.0.0" },
    "registry.opentofu.org",
  );
  expect(await changes(locked, { "shared.hcl": newer })).toEqual([
    "provider hashicorp/aws: 5.1.0 → 6.0.0",
    "provider acme/dns: new → 1.0.0",
  ]);
  expect(await changes(locked, { "app/main.tf": needs("~> 5.0") + RESOURCE })).toEqual([]);
  expect(await changes(locked, { "app/.terraform.lock.hcl": null })).toEqual([
    "provider hashicorp/aws: 5.1.0 → >= 5",
  ]);
  expect(
    await changes(
      { "app/main.tf": needs("~> 5.0") + RESOURCE },
      { "app/main.tf": needs("~> 6.0") + RESOURCE },
    ),
  ).toEqual(["provider hashicorp/aws: ~> 5.0 → ~> 6.0"]);
});

test("modules go by their versions and refs, at any depth, and no login or key is repeated", async () => {
  const files = (n, more) => ({
    "app/main.tf": [
      call("vpc", "terraform-aws-modules/vpc/aws", `version = "5.${n}.0"`),
      call(
        "same",
        n === 1 ? "git@github.com:acme/same.git?ref=v1" : "git::https://github.com/acme/same?ref=v1&depth=1",
      ),
      call("zip", `https://bot:p@ssword@files.test/net-1.${n}.0.zip?token=secret${n}`),
      call("service", "../modules/service"),
      call(
        "moved",
        n === 1 ? "../modules/plain" : "git::ssh://git@git.test/acme/all.git//plain?ref=v9&sshkey=secret",
      ),
      more,
    ].join(""),
    "modules/service/main.tf": call("db", `git::https://bot:secret@git.test/db.git?ref=v${n}`),
    "modules/plain/main.tf": RESOURCE,
  });
  expect(
    await changes(
      files(1, call("gone", "a/b/c")),
      files(2, call("dns", "acme/dns/aws", 'version = "1.0.0"')),
    ),
  ).toEqual([
    "module module.dns: new → acme/dns/aws 1.0.0",
    "module module.moved: a local folder → git.test/acme/all//plain v9",
    "module module.service.module.db: v1 → v2",
    "module module.vpc: 5.1.0 → 5.2.0",
    "module module.zip: files.test/net-1.1.0.zip → files.test/net-1.2.0.zip",
  ]);
});

test("a Terragrunt unit goes by its source, wherever the version is set", async () => {
  const registry = (version) => ({
    "app/terragrunt.hcl": unit(`tfr:///terraform-aws-modules/vpc/aws?version=${version}`),
  });
  expect(await changes(registry("5.1.0"), registry("5.2.0"))).toEqual([
    "module terraform-aws-modules/vpc/aws: 5.1.0 → 5.2.0",
  ]);
  const pinned = (ref) => ({
    "app/terragrunt.hcl": 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n',
    "root.hcl": `locals {\n  ref = "${ref}"\n}\n${unit("git@github.com:acme/modules.git//app?ref=${local.ref}")}`,
  });
  expect(await changes(pinned("v1"), pinned("v2"))).toEqual(["module github.com/acme/modules//app: v1 → v2"]);
});

test("a new root has nothing to compare with", async () => {
  expect(
    await changes({ "other/main.tf": RESOURCE }, { "app/main.tf": needs("5.0.0") + RESOURCE }),
  ).toBeUndefined();
});

test("a change that also mends the root still has its steps named", async () => {
  const vpc = (version) => call("vpc", "acme/vpc/aws", `version = "${version}"`);
  const dns = call("dns", "acme/dns/aws");
  const broken = { "app/main.tf": vpc("1.0.0") + RESOURCE, "app/dns.tf": `${dns}{` };
  expect(await changes(broken, { "app/main.tf": vpc("2.0.0") + RESOURCE, "app/dns.tf": dns })).toEqual([
    "module module.vpc: 1.0.0 → 2.0.0",
  ]);
});
