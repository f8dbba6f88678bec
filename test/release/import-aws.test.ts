import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { complaintsIn, GeneratedResource } from "../../src/review/imports/generated-resource.ts";
import { importBlock } from "../../src/review/imports/import-block.ts";
import { plannedImport, type PlannedImport } from "../../src/review/imports/planned-import.ts";
import { parsePlan } from "../../src/review/plan-json.ts";
import { askImport } from "../support/imports.ts";
import { startMoto } from "../support/moto.ts";
import { providerConfig } from "../support/providers.ts";
import { DEV_A, Team, textOf } from "../support/team.ts";

const SECRETS = ["set-by-hand", "top-secret-value", "token-of-the-function", "password-of-the-script"];

/** Makes objects as someone would by hand, and prints their IDs by type. Moto's environment has boto3. */
const BY_HAND = `
import boto3, io, json, sys, zipfile
aws = lambda name: boto3.client(name, endpoint_url=sys.argv[1], region_name="us-east-1")
ec2, ids = aws("ec2"), {}
aws("s3").create_bucket(Bucket="logs-bucket")
ids["aws_s3_bucket"] = "logs-bucket"
aws("ssm").put_parameter(Name="/app/db", Type="SecureString", Value="set-by-hand", Description="was set-by-hand")
ids["aws_ssm_parameter"] = "/app/db"
secret = aws("secretsmanager").create_secret(Name="s", SecretString="top-secret-value")
ids["aws_secretsmanager_secret_version"] = secret["ARN"] + "|" + secret["VersionId"]
vpc = ids["aws_vpc"] = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
subnet = ids["aws_subnet"] = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.1.0/24")["Subnet"]["SubnetId"]
ids["aws_security_group"] = ec2.create_security_group(GroupName="g", Description="d", VpcId=vpc)["GroupId"]
table = ids["aws_route_table"] = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
image = ec2.describe_images()["Images"][0]["ImageId"]
script = "#!/bin/sh\\nexport DB_PASSWORD=password-of-the-script\\n"
ids["aws_instance"] = ec2.run_instances(ImageId=image, MinCount=1, MaxCount=1, SubnetId=subnet, UserData=script)["Instances"][0]["InstanceId"]
trust = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}]}
role = aws("iam").create_role(RoleName="r", AssumeRolePolicyDocument=json.dumps(trust))["Role"]["Arn"]
ids["aws_iam_role"] = "r"
code = io.BytesIO()
with zipfile.ZipFile(code, "w") as packed: packed.writestr("a.py", "")
variables = {"API_TOKEN": "token-of-the-function", "LEVEL": "debug"}
aws("lambda").create_function(FunctionName="f", Runtime="python3.12", Role=role, Handler="a.h", Code={"ZipFile": code.getvalue()}, Environment={"Variables": variables})
ids["aws_lambda_function"] = "f"
aws("dynamodb").create_table(TableName="items", KeySchema=[{"AttributeName": "k", "KeyType": "HASH"}], AttributeDefinitions=[{"AttributeName": "k", "AttributeType": "S"}], BillingMode="PAY_PER_REQUEST")
ids["aws_dynamodb_table"] = "items"
ids["aws_sns_topic"] = aws("sns").create_topic(Name="t")["TopicArn"]
ids["aws_lb_target_group"] = aws("elbv2").create_target_group(Name="tg", Protocol="HTTP", Port=80, VpcId=vpc)["TargetGroups"][0]["TargetGroupArn"]
print(json.dumps(ids))
`;

let moto, ids;
beforeAll(async () => {
  moto = await startMoto();
  ids = JSON.parse((await execa("python", ["-c", BY_HAND, moto.url], { env: moto.env })).stdout);
}, 300_000);
afterAll(() => moto.stop());

// All types in each plan, since starting the provider takes most of the time.
test.each(["terraform", "tofu"])(
  "the code that %s generates is mended until it changes nothing",
  async (engine) => {
    const cwd = mkdtempSync(join(tmpdir(), "tfchat-import-"));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    const env = { ...moto.env, TF_CLI_CONFIG_FILE: providerConfig(cwd), CHECKPOINT_DISABLE: "1" };
    const run = (...args) => execa(engine, args, { cwd, env, reject: false });
    const addresses = Object.keys(ids).map((type) => `${type}.it`);
    const blocks = Object.entries<string>(ids).map(([type, id]) => importBlock(`${type}.it`, id));
    writeFileSync(join(cwd, "main.tf"), moto.provider + blocks.join(""));
    await run("init");
    await run("plan", "-generate-config-out=generated.txt");
    const generated = readFileSync(join(cwd, "generated.txt"), "utf8");
    const resources = addresses.map(
      (address) => [address, GeneratedResource.parse(generated, address)!] as const,
    );
    for (const [, resource] of resources)
      resource.withhold((text) => SECRETS.some((it) => text.includes(it)));

    let planned: PlannedImport[] = [];
    for (let isEdited = true; isEdited;) {
      for (const [address, resource] of resources) writeFileSync(join(cwd, `${address}.tf`), resource.text());
      const { exitCode, stderr } = await run("plan", "-no-color", "-out=saved");
      if (exitCode !== 0) {
        const mended = resources.filter(([address, it]) => it.mend(complaintsIn(stderr, `${address}.tf`)));
        if (mended.length === 0) throw new Error(stderr);
        continue;
      }
      const plan = parsePlan((await run("show", "-json", "saved")).stdout);
      planned = addresses.map((address) => plannedImport(plan, address)!);
      isEdited = resources.filter(([, it], index) => it.reconcile(planned[index]!)).length > 0;
    }
    expect(planned).toMatchObject(
      addresses.map((block) => ({ object: { block }, isReplaced: false, changed: [] })),
    );
  },
  900_000,
);

test.each([
  ["terraform", ["aws_lambda_function", "aws_ssm_parameter"]],
  ["opentofu", ["aws_secretsmanager_secret_version"]],
])(
  "%s imports %s without their secrets",
  async (engine, types) => {
    await using team = await Team.create({
      files: (team) => team.root("app", moto.provider),
      repo: { env: moto.env, push_fixes: true, engine },
    });
    await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
    const from = team.repository.commit("adopt", { "README.md": "Adopt what was made by hand.\n" });
    const imported = (words) => askImport(team, `infra@adopt app ${words}`, 400_000);

    expect(textOf(await imported("aws_s3_bucket.typo no-such-bucket"))).toContain(
      "non-existent remote object",
    );
    expect(team.repository.head("adopt")).toBe(from);
    let card;
    for (const type of types) card = await imported(`${type}.it ${ids[type]}`);
    expect(textOf(card)).toContain(`0 to destroy, ${types.length} to import`);
    expect(textOf(card)).toContain("Passed: fmt");
    await team.apply(card);

    expect(team.inState("app")).toEqual(types.map((type) => `${type}.it`));
    expect(textOf(await team.plan(DEV_A, "infra@adopt app"))).toContain("No changes");
    const { Parameter } = await moto.ssm("GetParameter", { Name: "/app/db", WithDecryption: true });
    expect(Parameter.Value).toBe("set-by-hand");
    const shown = [
      team.repository.git("log", "-p", "adopt"),
      team.slack.transcript(),
      team.bot.output,
    ].join();
    for (const secret of SECRETS) expect(shown).not.toContain(secret);
  },
  900_000,
);
