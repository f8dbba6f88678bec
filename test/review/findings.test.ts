import { describe, expect, test } from "vitest";
import { created, destroyed, entry, reviewOf } from "./plans.ts";
import { arrows, ofKind } from "./workspace.ts";

describe("foreign-destroy", () => {
  const foreign = (entries, facts) => ofKind(reviewOf(entries, facts), "foreign-destroy");
  const plan = [
    destroyed("aws_vpc.mine[0]"),
    destroyed("aws_vpc.theirs"),
    destroyed('module.remote["a"].aws_vpc.inner'),
  ];
  const facts = { declaredBefore: ["aws_vpc.mine", "module.remote"], opaqueModules: ["module.remote"] };

  test("names what the code never had, and its creator only when known", () => {
    expect(foreign(plan, facts)).toMatchObject([
      { addresses: ["aws_vpc.theirs"], message: expect.not.stringContaining("Created") },
    ]);
    const createdBy = { "aws_vpc.theirs": { branch: "add-vpc", user: "U1" } };
    expect(foreign(plan, { ...facts, createdBy })[0].message).toContain("Created from branch add-vpc by U1");
  });

  test("covers the inside of a module that was not called before", () => {
    expect(foreign(plan, { ...facts, declaredBefore: ["aws_vpc.mine"] })[0].addresses).toHaveLength(2);
  });

  test("covers every destroy when the change did not touch the root", () => {
    expect(foreign(plan, { ...facts, inputsChanged: false })[0].addresses).toHaveLength(3);
  });

  test("is silent without facts, on --destroy, and for deposed objects", () => {
    expect(foreign(plan, {})).toEqual([]);
    expect(foreign(plan, { ...facts, destroyRun: true })).toEqual([]);
    expect(foreign([destroyed("aws_vpc.theirs", {}, { deposed: "0a1b" })], facts)).toEqual([]);
  });
});

test("unprotected-destroy follows instances, replacements and moves, but not forgetting", () => {
  const review = reviewOf(
    [
      destroyed('module.db["a.b"].aws_vpc.main[1]'),
      entry("aws_vpc.new", ["create", "delete"], {}, { previous_address: "aws_vpc.old" }),
      entry("aws_vpc.released", ["forget"]),
      destroyed("aws_vpc.unguarded"),
    ],
    { protectedBefore: ["module.db.aws_vpc.main", "aws_vpc.old", "aws_vpc.released"] },
  );
  expect(review.findings).toMatchObject([
    { kind: "unprotected-destroy", addresses: ['module.db["a.b"].aws_vpc.main[1]', "aws_vpc.new"] },
  ]);
});

describe("data-loss", () => {
  test("knows three clouds and the operator's own types", () => {
    const lost = [
      "aws_kms_key.a",
      "google_sql_database_instance.a",
      "azurerm_storage_account.a",
      "acme_ledger.a",
    ];
    const harmless = [
      destroyed("aws_s3_bucket_policy.a"),
      destroyed("aws_ssm_parameter.a", { type: "String" }),
      entry("aws_s3_bucket.a", ["forget"]),
    ];
    const review = reviewOf([...lost.map((address) => destroyed(address)), ...harmless], {
      dataLossTypes: ["acme_*"],
    });
    expect(review.findings.flatMap(({ addresses }) => addresses)).toEqual(lost);
  });

  test.each([
    [
      { replace_paths: [["engine"], ["disk", 0, "type"]] },
      {},
      "a change to disk.0.type and engine forces replacement",
    ],
    [
      { replace_paths: [["auth", "hunter2"]], after_sensitive: { auth: true } },
      {},
      "a change to auth forces replacement",
    ],
    [{}, { action_reason: "replace_because_tainted" }, "it is tainted"],
  ])("says what forces a replacement", (change, rest, cause) => {
    expect(
      reviewOf([entry("aws_db_instance.a", ["delete", "create"], change, rest)]).findings[0].message,
    ).toContain(cause);
  });
});

describe("a rename with an edit", () => {
  const moves = (type, before, after) =>
    arrows(reviewOf([destroyed(`${type}.a`, before), created(`${type}.b`, after)]));
  const record = { zone_id: "Z1", name: "www", type: "A", ttl: 60 };
  const pod = (name, namespace, labels) => ({ metadata: [{ name, namespace, labels }] });

  test.each([
    ["aws_db_instance", { id: "db-X", identifier: "shop", size: 1 }, { identifier: "shop", size: 2 }],
    ["aws_ecs_task_definition", { id: "web", family: "web", cpu: 1 }, { family: "web", cpu: 2 }],
    ["aws_route53_record", { id: "Z1_www_A", ...record }, { ...record, ttl: 5 }],
    [
      "google_compute_disk",
      { id: "projects/p/zones/z/disks/d", name: "d", zone: "z", size: 1 },
      { name: "d", zone: "z", size: 2 },
    ],
    ["kubernetes_secret", { id: "n/a", ...pod("a", "n", { v: "1" }) }, pod("a", "n", { v: "2" })],
  ])("is a move for %s", (type, before, after) => {
    expect(moves(type, before, after)).toEqual([`${type}.a -> ${type}.b`]);
  });

  test.each([
    ["aws_route53_record", { id: "Z1_www_A", ...record }, { ...record, type: "TXT" }],
    ["aws_route53_record", { id: "Z1_www_A", ...record }, { ...record, zone_id: "Z2" }],
    ["aws_security_group", { id: "sg-1", name: "web", vpc_id: "vpc-1" }, { name: "web", vpc_id: "vpc-2" }],
    ["aws_sqs_queue", { id: "q", name: "q", region: "eu-west-1" }, { name: "q", region: "us-east-1" }],
    ["cloudflare_record", { id: "f00", ...record }, { ...record, type: "TXT" }],
    ["aws_route53_zone", { id: "Z1", name: "a.com", vpc: [] }, { name: "a.com", vpc: [{ vpc_id: "vpc-1" }] }],
    ["aws_s3_object", { id: "k", key: "k", bucket: "one" }, { key: "k", bucket: "two" }],
    [
      "azurerm_subnet",
      { id: "/x/a", name: "a", virtual_network_name: "x" },
      { name: "a", virtual_network_name: "y" },
    ],
    [
      "aws_ssm_parameter",
      { id: "one", name: "one", description: "one" },
      { name: "two", description: "one" },
    ],
    ["aws_instance", { id: "i-1", tags: { Name: "web" }, ami: "1" }, { tags: { Name: "web" }, ami: "2" }],
    ["aws_iam_role", { id: "app", name: "app", path: "/" }, { path: "/" }],
    ["kubernetes_secret", { id: "n/a", ...pod("a", "n") }, pod("a", "other")],
  ])("is no move for %s in another place or without its name (%#)", (type, before, after) => {
    expect(moves(type, before, after)).toEqual([]);
  });
});

test.each([
  [{ constant_value: "us-east-1" }, 1],
  [{ constant_value: "eu-west-1" }, 0],
  [{ references: ["var.region"] }, 0],
  [{ references: ["local.region"] }, 1],
])("a queue is not moved to a provider in another region (%j)", (region, moves) => {
  const before = { name: "jobs", arn: "arn:aws:sqs:us-east-1:123456789012:jobs" };
  const entries = [
    destroyed("aws_sqs_queue.a", before),
    created("aws_sqs_queue.b", { name: "jobs" }, { arn: true }),
  ];
  const configuration = {
    provider_config: { "aws.other": { expressions: { region } } },
    root_module: { resources: [{ address: "aws_sqs_queue.b", provider_config_key: "aws.other" }] },
  };
  const variables = { region: { value: "eu-west-1" } };
  expect(reviewOf(entries, {}, { configuration, variables }).moves).toHaveLength(moves);
});

test("an action from the future is reported and listed", () => {
  const review = reviewOf(
    [entry("aws_vpc.a", ["archive", "delete"])],
    {},
    { output_changes: { o: { actions: ["seal"] } } },
  );
  expect(review.changes).toEqual([{ address: "aws_vpc.a", action: "unknown", note: "archive, delete" }]);
  expect(review.counts.destroy).toBe(1);
  expect(ofKind(review, "unknown-action").map(({ addresses }) => addresses)).toEqual([
    ["aws_vpc.a"],
    ["output.o"],
  ]);
});

test("a 0.12 plan is read, and its dropped data source is no destroy", () => {
  const review = reviewOf(
    [
      destroyed("aws_s3_bucket.a", { id: "logs", bucket: "logs" }, { provider_name: "aws" }),
      { ...created("aws_s3_bucket.b", { bucket: "logs" }), provider_name: "aws" },
      destroyed("data.aws_s3_bucket.old", {}, { mode: "data" }),
    ],
    {},
    { format_version: "0.1", terraform_version: "0.12.31" },
  );
  expect(review.counts).toMatchObject({ add: 1, destroy: 1 });
  expect(arrows(review)).toEqual(["aws_s3_bucket.a -> aws_s3_bucket.b"]);
});

describe("10,000 resources", () => {
  const many = (each) => Array.from({ length: 10_000 }, (_, index) => each(index)).flat();
  const renamed = (input) =>
    many((n) => [
      destroyed(`terraform_data.a${n}`, { input: input(n) }),
      created(`terraform_data.b${n}`, { input: input(n) }),
    ]);

  test("are all matched, also when each single value is common", () => {
    const review = reviewOf(
      renamed((n) => ({
        app: `a${n % 10}`,
        team: `t${Math.floor(n / 10) % 30}`,
        env: `e${Math.floor(n / 300)}`,
      })),
    );
    expect(review.moves).toEqual(many((n) => ({ from: `terraform_data.a${n}`, to: `terraform_data.b${n}` })));
    expect(review.findings[0].message.length).toBeLessThan(500);
  });

  test.each([
    ["twins", () => "same", 1],
    ["look-alikes", (n) => n + 1, 20],
  ])("that are %s give few findings that list them all", (_name, input, count) => {
    const { moves, findings } = reviewOf(renamed(input));
    expect(moves).toEqual([]);
    expect(findings).toHaveLength(count);
    expect(findings.flatMap(({ addresses }) => addresses)).toHaveLength(20_000);
  });
});
