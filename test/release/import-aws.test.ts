import { execa } from "execa";
import { expect, test } from "vitest";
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

test.each(["terraform", "opentofu"])(
  "%s imports objects that were made by hand, and changes none of them",
  async (engine) => {
    const moto = await startMoto();
    await using _ = { [Symbol.asyncDispose]: () => moto.stop() };
    const ids = JSON.parse((await execa("python", ["-c", BY_HAND, moto.url], { env: moto.env })).stdout);
    await using team = await Team.create({
      files: (team) => team.root("app", moto.provider),
      repo: { env: moto.env, push_fixes: true, engine },
    });
    await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } });
    team.repository.commit("adopt", { "README.md": "Adopt what was made by hand.\n" });
    const imported = (words) => askImport(team, `infra@adopt app ${words}`, 300_000);

    expect(textOf(await imported("aws_s3_bucket.typo no-such-bucket"))).toContain(
      "non-existent remote object",
    );
    expect(textOf(await imported("aws_iam_policy_attachment.it x"))).toMatch(/doesn't support import/);
    let card;
    for (const [index, [type, id]] of Object.entries(ids).entries()) {
      card = await imported(`${type}.it ${id}`);
      console.log(textOf(card), team.slack.thread(card).slice(0, 1).map(textOf).join());
      expect.soft(textOf(card)).toContain(`${index + 1} to import`);
    }
    const code = team.repository.git("show", "adopt:app/generated.tf");
    console.log(code);
    expect(code).toContain('LEVEL = "debug"');
    expect(textOf(card)).not.toMatch(/Not formatted|[1-9] to (add|destroy)/);
    await team.apply(card);

    expect(team.inState("app").toSorted()).toEqual(
      Object.keys(ids)
        .map((type) => `${type}.it`)
        .toSorted(),
    );
    expect(textOf(await team.plan(DEV_A, "infra@adopt app"))).toContain("No changes");
    expect(textOf(await imported("aws_s3_bucket.again logs-bucket"))).toContain(
      "already, as aws_s3_bucket.it",
    );
    const { Parameter } = await moto.ssm("GetParameter", { Name: "/app/db", WithDecryption: true });
    expect(Parameter.Value).toBe("set-by-hand");
    const shown = [
      team.repository.git("log", "-p", "adopt"),
      team.slack.transcript(),
      team.bot.output,
    ].join();
    for (const secret of SECRETS) expect(shown).not.toContain(secret);
  },
  1_800_000,
);
