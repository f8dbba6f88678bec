import { describe, expect, test } from "vitest";
import { readInfracost } from "../../src/checks/steps/infracost.ts";
import { showSteps } from "../../src/checks/steps/outcomes.ts";
import { readSarif } from "../../src/checks/steps/sarif.ts";
import { readVariables } from "../../src/checks/steps/variables.ts";
import { stepPrograms } from "../../src/cli/doctor/step-programs.ts";
import { rulesFor } from "../../src/config/rules.ts";
import { stepItems } from "../../src/github/step-items.ts";
import { Redactor } from "../../src/support/redact.ts";
import { repoWith } from "../config/samples.ts";

describe("SARIF", () => {
  const rules = [
    { id: "R1", defaultConfiguration: { level: "error" }, messageStrings: { m: { text: "{0} is open" } } },
  ];
  const log = (run) => JSON.stringify({ version: "2.1.0", runs: [{ tool: { driver: { rules } }, ...run }] });
  const read = (...results) =>
    readSarif(log({ results: results.map((it) => ({ message: { text: "m" }, ...it })) }));

  test("is summed up, worst first", () => {
    const locations = [
      { physicalLocation: { artifactLocation: { uri: "main.tf" }, region: { startLine: 3 } } },
    ];
    expect(
      read(
        { ruleId: "R2", level: "note" },
        { ruleId: "R3" },
        { ruleIndex: 0, message: { id: "m", arguments: ["db"] }, locations },
        { ruleId: "R1", suppressions: [{ kind: "inSource" }] },
      ),
    ).toEqual({
      status: "failed",
      summary: "1 error, 1 warning, 1 note, 1 suppressed",
      lines: ["error: R1 db is open (main.tf:3)", "warning: R3 m", "note: R2 m", "suppressed: R1 m"],
    });
  });

  test.for([
    [{ ruleId: "R1" }, "failed"],
    [{ ruleId: "R1", level: "warning" }, "noted"],
    [{ ruleId: "R1", suppressions: [] }, "failed"],
    [{ ruleId: "R1", suppressions: [{ status: "rejected" }] }, "failed"],
    [{ ruleId: "R1", suppressions: [{ status: "underReview" }] }, "failed"],
    [{ ruleId: "R1", suppressions: [{ status: "accepted" }] }, "passed"],
    [{ ruleId: "R1", kind: "pass" }, "passed"],
    [{ ruleId: "R1", kind: "review", level: "none" }, "noted"],
    [{ ruleId: "R1", baselineState: "absent" }, "passed"],
  ])("%j has %s", ([result, status]) => {
    expect(read(result).status).toBe(status);
  });

  test("Trivy's message is cut to its point, and equal results share a line", () => {
    const text =
      "Artifact: main.tf\nType: terraform\nVulnerability AWS-0107\nSeverity: HIGH\nMessage: It is open.\nLink: [a](b)";
    const logs = { ruleId: "R1", message: { text: "No retention" } };
    expect(read(logs, logs, logs, { ruleId: "AWS-0107", level: "error", message: { text } })).toMatchObject({
      summary: "4 errors",
      lines: ["error: 3 × R1 No retention", "error: AWS-0107 It is open."],
    });
  });

  test("an empty list of results passes", () => {
    expect(read()).toEqual({ status: "passed", summary: "no findings", lines: [] });
  });

  test.for([
    ["", /printed no SARIF/],
    [`banner\n${log({ results: [] })}`, /not JSON alone/],
    ["{}", /not SARIF/],
    ['{"version":"2.1.0","runs":[]}', /no run/],
    [log({}), /no list of results/],
    [log({ results: [{ level: "fatal", message: {} }] }), /results\.0\.level/],
    [log({ results: [], invocations: [{ executionSuccessful: false }] }), /did not finish/],
    [
      log({ results: [], invocations: [{ toolExecutionNotifications: [{ level: "error" }] }] }),
      /did not finish/,
    ],
  ])("%s is no pass", ([output, why]) => {
    expect(() => readSarif(output)).toThrow(why);
  });
});

describe("Infracost", () => {
  const resources = [
    { name: "aws_eip.a", monthlyCost: "-3.5" },
    { name: "aws_s3_bucket.b", monthlyCost: null },
    { name: "aws_instance.c", monthlyCost: "1045" },
  ];
  const read = (more) =>
    readInfracost(
      JSON.stringify({
        currency: "USD",
        projects: [{ metadata: {}, diff: { resources } }],
        pastTotalMonthlyCost: "100",
        totalMonthlyCost: "1141.5",
        diffTotalMonthlyCost: "1041.5",
        ...more,
      }),
    );

  test("gives the monthly difference, and what it leaves out", () => {
    expect(read({ summary: { totalUnsupportedResources: 2 } })).toEqual({
      status: "passed",
      summary: "+$1,041.50 a month ($100.00 → $1,141.50), 2 resources not priced",
      lines: ["+$1,045.00 aws_instance.c", "-$3.50 aws_eip.a"],
    });
    const saving = { currency: "EUR", diffTotalMonthlyCost: "-7", totalMonthlyCost: null };
    expect(read(saving).summary).toBe("-€7.00 a month");
  });

  test("a price that was not found is not shown as free", () => {
    const costComponents = [{ priceNotFound: true }];
    const now = [{ costComponents }, { subresources: [{ costComponents }] }, { costComponents: [{}] }];
    const projects = [{ breakdown: { resources: now } }];
    expect(read({ projects, summary: { totalUnsupportedResources: 1 } }).summary).toMatch(
      /3 resources not priced$/,
    );
  });

  test.for([
    [{ projects: [], totalMonthlyCost: "0", diffTotalMonthlyCost: "0" }, /no project/],
    [{ diffTotalMonthlyCost: null }, /no monthly difference/],
    [{ diffTotalMonthlyCost: "" }, /not Infracost's JSON/],
    [{ projects: [{ metadata: { errors: [{ message: "bad path" }] } }] }, /bad path/],
  ])("%j is not free", ([more, why]) => {
    expect(() => read(more)).toThrow(why);
  });
});

describe("TFCHAT_ENV", () => {
  test("is read as programs write it", () => {
    const text = "\uFEFFA=b=c\r\n\n# note\nexport TF_VAR_db-name= x \nEMPTY=";
    expect(readVariables(text, "before_plan").variables).toEqual({
      A: "b=c",
      "TF_VAR_db-name": " x ",
      EMPTY: "",
    });
  });

  test.for([
    ["before_plan", "TF_CLI_ARGS_plan"],
    ["before_init", "TF_WORKSPACE"],
    ["before_init", "LD_PRELOAD"],
    ["before_init", "TF_CLI_CONFIG_FILE"],
    ["after_plan", "TFCHAT_BASE_DIR"],
    ["before_apply", "TF_VAR_size"],
    ["before_apply", "TG_TF_PATH"],
    ["before_apply", "PATH"],
  ])("%s cannot set %s", ([phase, name]) => {
    expect(readVariables(`${name}=x`, phase).problem).toContain(`cannot set ${name}`);
  });

  test("a line that is no variable is named by its number, and is a secret", () => {
    expect(readVariables("KEY=first\nsecond half", "before_init")).toMatchObject({
      problem: "line 2 of its TFCHAT_ENV is not NAME=VALUE",
      secrets: ["first", "second half"],
    });
  });
});

test("output is scrubbed before it is cut, and stays text in a comment", () => {
  const secret = "hunter2-hunter2-hunter2";
  const output = `${"x".repeat(49_990)}${secret}${"y".repeat(300_000)}\n${"z".repeat(190)}${secret}\n@all <b>`;
  const outcome = {
    name: "scan",
    phase: "after_plan",
    status: "failed",
    blocks: true,
    summary: "exit status 1",
    output,
  };
  const { results, text } = showSteps([outcome], new Redactor().add([secret]));
  expect(JSON.stringify([results, text])).not.toContain("hunter");
  expect(text.length).toBeLessThan(101_000);
  const [item] = stepItems([{ label: "app", steps: results }]);
  expect(item).toMatch(
    /^- ⛔ `scan` in `app` \*\*blocks\*\*: exit status 1\n.*`@all <b>`\n.*thread has more/s,
  );
});

test("doctor looks for a step's program, and for those of a plain script", () => {
  const script = 'cd "$(mktemp -d)" || exit\nif A=1 checkov -f "a; b" \\\n x >&2; then echo ok | jq .; fi';
  const steps = [["sh", "-c", script], ["./local.sh"], ["/opt/scan"], ["bash", "-ec", "f() { :; }; f"]];
  const repo = repoWith(`steps: ${JSON.stringify({ after_plan: steps.map((run) => ({ name: "a", run })) })}`);
  const found = stepPrograms(rulesFor(repo, { dir: "app", workspace: "default" }));
  expect(found.map(({ program, isGuess }) => program + (isGuess ? "?" : ""))).toEqual([
    "sh",
    "checkov?",
    "jq?",
    "/opt/scan",
    "bash",
  ]);
});
