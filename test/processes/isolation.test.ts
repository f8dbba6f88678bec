import { existsSync, readFileSync, realpathSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { Refusal } from "../../src/support/errors.ts";
import { launch } from "../../src/support/launcher.ts";
import { Isolation } from "../../src/terraform/sandbox/isolation.ts";
import { folder, PATH, put, run, scratch, untilPrinted } from "./support.ts";
import { HAS_SANDBOX } from "../support/sandbox.ts";
import { appArmorProfile } from "../../src/terraform/sandbox/remedies.ts";

/** A worker's machine: a home, a data folder with one job in it, and a config file. */
async function machine({ data = "data", config = "etc/tfchat.yml" } = {}) {
  const at = scratch();
  const home = folder(at("home"));
  const job = folder(at(data, "work/1"));
  const hidden = [at(data), put(at(config), "repos: {}")];
  const isolation = await Isolation.probe("bubblewrap", { env: { PATH, HOME: home }, hidden });
  const command = (script, { env = {}, readable = [], args = [] } = {}) =>
    isolation.wrap(
      { file: "/bin/sh", args: ["-c", script, "sh", ...args], cwd: job, env: { PATH, HOME: home, ...env } },
      { writable: [job], readable },
    );
  const sh = (script, options) => run(at("launch"), command(script, options));
  const those = (check) => async (paths, options) => {
    const script = `for path; do if (${check}) >/dev/null 2>&1; then echo "$path"; fi; done`;
    const { stdout, stderr } = await sh(script, { ...options, args: paths });
    expect(stderr).toBe("");
    return stdout.split("\n").filter(Boolean);
  };
  const readable = those('grep -q . "$path"');
  return { at, home, job, command, sh, readable, writable: those('echo changed >>"$path"') };
}

const planted = (path) => put(path, "planted");
const program = (path, script) => put(path, `#!/bin/sh\n${script}\n`, 0o755);
function link(target, path) {
  folder(dirname(path));
  symlinkSync(target, path);
  return path;
}

describe.runIf(HAS_SANDBOX)("what a job can reach", () => {
  test("its own folder and what is named, and nothing else of the bot's", async () => {
    const { at, job, readable, writable } = await machine();
    const own = planted(`${job}/main.tf`);
    const named = [
      planted(at("data/providers/aws")),
      planted(at("mount/policy")),
      planted(at("home/certs/ca")),
    ];
    const others = [
      "data/work/2/plan",
      "data/mirrors/HEAD",
      "data/redis/aof",
      "home/.ssh/id_ed25519",
      "etc/env",
    ];
    const all = [own, ...named, ...others.map((path) => planted(at(path))), at("etc/tfchat.yml")];
    const options = { readable: [at("data/providers"), at("mount"), "~/certs", at("absent")] };
    expect(await readable(all, options)).toEqual([own, ...named]);
    expect(await writable([own, ...named, "/new", "/etc/new", at("mount/new")], options)).toEqual([own]);
    expect(readFileSync(own, "utf8")).toBe("plantedchanged\n");
  });

  test("not the bot's process", async () => {
    const { sh } = await machine();
    const { stdout } = await sh("cat /proc/[0-9]*/environ", { env: { OWN: "yes" } });
    expect(process.env.VITEST).toBeDefined();
    expect(stdout).toContain("OWN=yes");
    expect(stdout).not.toContain("VITEST");
  });

  test("the home and temporary folders are scratch", async () => {
    const { at, home, sh } = await machine();
    const script = "mkdir ~/.cache && touch ~/.cache/new && mktemp";
    expect(await sh(script, { env: { TMPDIR: folder(at("elsewhere")) } })).toMatchObject({ code: 0 });
    expect(await sh(script, { env: { HOME: "/" } })).toMatchObject({ code: 0 });
    expect(existsSync(`${home}/.cache`)).toBe(false);
  });

  test("the data folder and config stay hidden under a mounted folder, by any name", async () => {
    const { at, job, readable, writable } = await machine({ data: "opt/data", config: "opt/tfchat.yml" });
    const shown = [planted(at("opt/tool")), planted(`${job}/main.tf`), planted(at("opt/data/providers/aws"))];
    planted(at("opt/data/secret.key"));
    link("opt", at("alias"));
    const secret = ["opt/data/secret.key", "opt/tfchat.yml", "alias/data/secret.key", "alias/tfchat.yml"];
    const options = {
      readable: [at("opt"), at("alias"), at("opt/data"), at("opt/data/providers")],
      env: { KUBECONFIG: at("alias/tfchat.yml"), SSL_CERT_FILE: at("opt/data/secret.key") },
    };
    const all = [...shown, at("alias/tool"), ...secret.map((path) => at(path))];
    expect(await readable(all, options)).toEqual([...shown, at("alias/tool")]);
    expect(await writable([at("opt/data/new")], options)).toEqual([]);
  });

  test("a system file can be hidden too", async () => {
    const at = scratch();
    const isolation = await Isolation.probe("bubblewrap", { env: { PATH }, hidden: ["/usr/bin/id"] });
    const command = { file: "ls", args: ["-l", "/usr/bin/id", "/usr/bin/env"], cwd: "/", env: { PATH } };
    const { stdout } = await run(at(), isolation.wrap(command, { writable: [], readable: [] }));
    expect(stdout).toMatch(/^-.*\/env\nc.*\/id\n$/);
  });

  test("a home that is the data folder shows only its credential files", async () => {
    const { at, readable, sh } = await machine({ data: "home" });
    const [profile, key] = [planted(at("home/.aws/config")), planted(at("home/secret.key"))];
    expect(await readable([profile, key], { env: { AWS_PROFILE: "dev" } })).toEqual([profile]);
    expect(await sh("touch ~/new")).toMatchObject({ code: 0 });
  });

  test("links and settings in the job's folder do not choose what is mounted", async () => {
    const { at, job, readable } = await machine();
    const secret = planted(at("private/key"));
    const env = {
      GOOGLE_APPLICATION_CREDENTIALS: link(secret, `${job}/key.json`),
      TF_CLI_CONFIG_FILE: put(`${job}/rc`, `filesystem_mirror { path = "${at("private")}" }`),
    };
    const options = { env, readable: [link(at("private"), `${job}/policies`)] };
    expect(await readable([secret, `${job}/key.json`, `${job}/rc`], options)).toEqual([`${job}/rc`]);
  });
});

describe.runIf(HAS_SANDBOX)("tools", () => {
  test("name look-ups, certificates, git and ssh work as they do outside", async () => {
    const { job, sh } = await machine();
    const script = `set -e
      getent hosts localhost; cat /etc/resolv.conf /etc/ssl/certs/*.crt | cksum; id -un
      ssh -G git@example.test </dev/null 2>/dev/null | grep ^hostname
      git init -q repo; git -C repo -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m one
      git clone -q repo clone; git -C clone log --format=%s; rm -rf repo clone`;
    const env = { PATH, GIT_CONFIG_GLOBAL: "/dev/null" };
    const outside = await execa("/bin/sh", ["-c", script], { cwd: job, env, extendEnv: false });
    expect(await sh(script, { env })).toEqual({ code: 0, stdout: `${outside.stdout}\n`, stderr: "" });
  });

  test("conda prefixes, shims and linked programs run", async () => {
    const { at, sh } = await machine();
    folder(at("conda/conda-meta"));
    program(at("conda/bin/one"), `cat "${put(at("conda/etc/data"), "1")}"`);
    program(at("home/.asdf/shims/two"), `cat "${put(at("home/.asdf/installs/data"), "2")}"`);
    const real = program(at("cli/v2.1/dist/three"), `cat "${put(at("cli/v2.1/dist/data"), "3")}"`);
    link(dirname(dirname(real)), at("cli/current"));
    link("../../cli/current/dist/three", at("home/bin/three"));
    const path = [
      link("conda", at("linked")) + "/bin",
      at("home/.asdf/shims"),
      at("home/bin"),
      at("absent"),
      PATH,
    ];
    expect(await sh("one; two; three", { env: { PATH: path.join(":") } })).toMatchObject({ stdout: "123" });
  });

  test("a tool that is uninstalled just before a job starts does not stop the job", async () => {
    const { at, command } = await machine();
    const tools = dirname(program(at("tools/bin/one"), ""));
    const wrapped = command("echo ran", { env: { PATH: `${tools}:${PATH}` } });
    rmSync(tools, { recursive: true });
    expect(await run(at("launch"), wrapped)).toEqual({ code: 0, stdout: "ran\n", stderr: "" });
  });

  test("of a home on PATH, and of what lies beside a tool folder, only programs are visible", async () => {
    const { at, home, sh, readable } = await machine();
    program(at("home/tool"), "echo ran");
    link(program(at("home/Downloads/other"), "echo linked"), at("home/.local/bin/other"));
    const secrets = [
      "notes",
      ".ssh/id_rsa",
      ".local/share/keyring",
      ".cargo/credentials.toml",
      "Downloads/key",
    ];
    const env = { PATH: [home, at("home/.local/bin"), folder(at("home/.cargo/bin")), at(), PATH].join(":") };
    const paths = secrets.map((path) => planted(at("home", path)));
    expect(await sh("tool; other", { env })).toMatchObject({ stdout: "ran\nlinked\n" });
    expect(await readable(paths, { env })).toEqual([]);
  });
});

describe.runIf(HAS_SANDBOX)("credential files", () => {
  const AWS = [".aws/config", ".aws/credentials"];
  const GCLOUD = ".config/gcloud/application_default_credentials.json";
  const AZURE = ".azure/azureProfile.json";
  const FILES = [...AWS, GCLOUD, AZURE, ".kube/config", "a", "b", ".netrc", ".gitconfig"];

  test("each environment sees those that it names or implies, read-only", async () => {
    const { at, readable, writable } = await machine();
    const paths = FILES.map((file) => planted(at("home", file)));
    const [a, b] = [at("home/a"), at("home/b")];
    const cases = [
      [{ AWS_REGION: "eu-west-1", AWS_PROFILE: "" }, []],
      [{ AWS_PROFILE: "dev" }, AWS],
      [{ AWS_PROFILE: "dev", AWS_SHARED_CREDENTIALS_FILE: "~/a" }, [".aws/config", "a"]],
      [{ GOOGLE_PROJECT: "dev" }, [GCLOUD]],
      [{ GOOGLE_PROJECT: "dev", GOOGLE_CREDENTIALS: a }, ["a"]],
      [{ ARM_SUBSCRIPTION_ID: "dev" }, [AZURE]],
      [{ ARM_SUBSCRIPTION_ID: "dev", ARM_CLIENT_CERTIFICATE_PATH: a }, ["a"]],
      [{ KUBECONFIG: `${a}:${b}` }, ["a", "b"]],
      [{ AWS_CA_BUNDLE: a, SSL_CERT_FILE: b }, ["a", "b"]],
      [{ GIT_SSH_COMMAND: `ssh -i '${a}' -F /dev/null -o UserKnownHostsFile=~/b` }, ["a", "b"]],
    ];
    for (const [env, files] of cases) {
      expect([env, await readable(paths, { env })]).toEqual([env, files.map((file) => at("home", file))]);
    }
    const env = { AWS_PROFILE: "dev", GOOGLE_PROJECT: "dev", ARM_USE_CLI: "true" };
    const log = at("home/.azure/az.sess");
    expect(await writable([...paths.slice(0, 4), log], { env })).toEqual([log]);
  });

  test("files that those files name are visible too", async () => {
    const { at, readable } = await machine();
    const named = ["role-token", "google-token", "kube/client.key", "mirror/index", "login"].map((file) =>
      planted(at(file)),
    );
    const retired = planted(at("retired/index"));
    put(
      at("home/.aws/config"),
      `[profile prod]\nweb_identity_token_file = ${named[0]}\r\ncredential_process = "${named[4]}" prod\n`,
    );
    put(
      at("home/.terraformrc"),
      `provider_installation {\n  filesystem_mirror { path = "${at("mirror")}" }\n  # path = "${at("retired")}"\n}`,
    );
    const env = {
      AWS_PROFILE: "prod",
      GOOGLE_APPLICATION_CREDENTIALS: put(
        at("key.json"),
        JSON.stringify({ credential_source: { file: named[1] } }),
      ),
      KUBECONFIG: put(at("kube/config"), "users:\n- user:\n    client-key: client.key\n"),
    };
    expect(await readable([...named, retired], { env })).toEqual(named);
  });

  test("a token that Kubernetes renews during an apply is the new one inside", async () => {
    const { at, job, command } = await machine();
    put(at("volume/..1/token"), "old\n");
    link("..1", at("volume/..data"));
    const env = { AWS_WEB_IDENTITY_TOKEN_FILE: link("..data/token", at("volume/token")) };
    const print = 'cat "$AWS_WEB_IDENTITY_TOKEN_FILE"';
    const script = `${print}; until [ -e renewed ]; do sleep 0.02; done; ${print}`;
    const started = await launch(at("launch"), command(script, { env }));
    await untilPrinted(started, "old");
    put(at("volume/..2/token"), "new\n");
    renameSync(link("..2", at("volume/..next")), at("volume/..data"));
    rmSync(at("volume/..1"), { recursive: true });
    put(`${job}/renewed`);
    await started.wait();
    expect(readFileSync(started.stdoutPath, "utf8")).toBe("old\nnew\n");
  });
});

describe("where bubblewrap does not work", () => {
  test.each([
    ["is missing", undefined, "not on PATH"],
    ["may not make namespaces", "echo 'bwrap: No permissions' >&2; exit 1", "bwrap: No permissions"],
  ])("when it %s, auto says why and bubblewrap refuses", async (_case, script, reason) => {
    const at = scratch();
    if (script) program(at("bin/bwrap"), script);
    const options = { env: { PATH: at("bin") }, hidden: [] };
    const isolation = await Isolation.probe("auto", options);
    expect(isolation).toMatchObject({ active: false, fallbackReason: expect.stringContaining(reason) });
    const refusal = await Isolation.probe("bubblewrap", options).catch((error) => error);
    expect(refusal).toBeInstanceOf(Refusal);
    expect(refusal.message).toContain(reason);
  });

  test("the refusal has the flags and the profile of the manual, for the program that a link leads to", async () => {
    const at = scratch();
    const real = program(at("my tools/bwrap"), "exit 1");
    link(real, at("bin/bwrap"));
    const { message } = await Isolation.probe("bubblewrap", { env: { PATH: at("bin") }, hidden: [] }).catch(
      (error) => error,
    );
    expect(message).toContain(`profile tfchat-bwrap "${realpathSync(real)}" flags=(unconfined) {`);
    expect(message).toContain("isolation: none");
    expect(readFileSync("docs/security.md", "utf8")).toContain(appArmorProfile("/usr/bin/bwrap"));
    const options = [...message.matchAll(/--security-opt (\S+)/g)];
    expect(options).toHaveLength(3);
    for (const [flag, option] of options) {
      expect(readFileSync("docs/setup.md", "utf8")).toContain(flag);
      expect(readFileSync("compose.yml", "utf8")).toContain(`- ${option}`);
    }
  });

  test.runIf(HAS_SANDBOX)("auto uses it where it works, and none is no fallback", async () => {
    const options = { env: { PATH }, hidden: [] };
    expect(await Isolation.probe("auto", options)).toMatchObject({ active: true, fallbackReason: undefined });
    expect(await Isolation.probe("none", options)).toMatchObject({
      active: false,
      fallbackReason: undefined,
    });
  });
});
