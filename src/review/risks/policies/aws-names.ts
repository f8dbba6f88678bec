import { EVERYTHING, type Names, type Statement } from "./statements.ts";

/** Condition keys that tie a request to known accounts, resources or networks. In lower case. */
export const NARROWING_KEY =
  /^(aws:(principal(account|arn|orgid|orgpaths|servicename)|source(account|arn|owner|orgid|orgpaths|ip|vpc|vpcarn|vpce)|vpce(account|orgid|orgpaths)|userid)|kms:calleraccount|s3:dataaccesspoint(account|arn)|elasticfilesystem:accessedviamounttarget)$/;

/** Identity providers that sign tokens for anyone who has an account with them. */
export const SHARED_ISSUER =
  /token\.actions\.githubusercontent\.com(?!\/)|(?<![\w.-])gitlab\.com|app\.terraform\.io|agent\.buildkite\.com/;

/** On every resource, each of these lets its holder take any other permission. */
export const ESCALATING_ACTIONS = [
  "iam:AddUserToGroup",
  "iam:AttachGroupPolicy",
  "iam:AttachRolePolicy",
  "iam:AttachUserPolicy",
  "iam:CreateAccessKey",
  "iam:CreatePolicyVersion",
  "iam:PassRole",
  "iam:PutGroupPolicy",
  "iam:PutRolePolicy",
  "iam:PutUserPolicy",
  "iam:UpdateAssumeRolePolicy",
  "sts:AssumeRole",
];

/** AWS's own accounts, from which load balancers write their logs in the older regions. */
export const LOG_DELIVERY_ACCOUNTS = new Set(
  `009996457667 027434742980 033677994240 037604701340 048591011584 054676820928 076674570225 098369216593
   114774131450 127311923021 156460612806 190560391635 383597477331 507241528517 582318560864 589379963580
   600734575887 635631232127 638102146993 652711504416 718504428378 754344448648 783225319266 797873946194
   897822967062 985666609251`.split(/\s+/),
);

function actionsOf(policy: string): Names | undefined {
  if (policy === "AdministratorAccess") return EVERYTHING;
  if (policy === "PowerUserAccess") return { names: ["iam:*", "organizations:*", "account:*"], except: true };
  if (/Administrator/.test(policy)) return { names: [`${policy}:*`] };
  const service = /^(?:Amazon|AWS)?(\w+?)_?FullAccess(?:_?v\d)?$/i.exec(policy)?.[1];
  return service ? { names: [`${service.toLowerCase()}:*`] } : undefined;
}

/** Roughly what one of AWS's broad managed policies allows. Nothing for any other ARN. */
export function managedPolicy(arn: string): Statement[] {
  const policy = /:iam::aws:policy\/(?:[\w-]+\/)*([\w-]+)$/.exec(arn)?.[1] ?? "";
  const actions = actionsOf(policy);
  return actions
    ? [{ denies: false, principals: { names: [""] }, actions, resources: EVERYTHING, conditions: [], policy }]
    : [];
}
