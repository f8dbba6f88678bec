import { DEMO_POLICY_ID } from "../review/risks/demo.ts";

export interface Story {
  title: string;
  about: string;
  /** What follows `/tf`. */
  command: string;
  branch: string;
  commit: string;
  files: Record<string, string>;
}

/** Terraform's built-in resource needs no provider, so the sample needs no network and creates nothing. */
function resource(name: string, input: string): string {
  return `resource "terraform_data" "${name}" {\n  input = ${input}\n}\n`;
}

function environment(name: string): string {
  return `module "api" {
  source = "../../modules/service"

  name = "api-${name}"
}

output "api" {
  value = module.api.name
}
`;
}

function service(logDays: number): string {
  return `variable "name" {
  type = string
}

${resource("service", "{ name = var.name, replicas = 2 }")}
${resource("logs", `{ service = var.name, retention_days = ${logDays} }`)}
output "name" {
  value = var.name
}
`;
}

function databases(names: string[]): string {
  return `locals {
  databases = [${names.map((name) => `"${name}"`).join(", ")}]
}

resource "terraform_data" "database" {
  count = length(local.databases)

  input            = { name = local.databases[count.index] }
  triggers_replace = local.databases[count.index]
}
`;
}

/** With its Id, the policy is judged as that of an `aws_iam_policy` would be. */
function jobs(team: string, actions: string, resources: string): string {
  return `resource "terraform_data" "log_group" {
  for_each = toset([for number in range(1, 41) : "worker-\${number}"])

  input = { name = "/jobs/\${each.key}", tags = { team = "${team}" } }
}

resource "terraform_data" "deploy_policy" {
  input = jsonencode({
    Version   = "2012-10-17"
    Id        = "${DEMO_POLICY_ID}"
    Statement = [{ Effect = "Allow", Action = "${actions}", Resource = "${resources}" }]
  })
}
`;
}

const dnsRecord = (ttl: number) => resource("www", `{ name = "www.example.com", ttl = ${ttl} }`);

export const FIRST_FILES = {
  "aws/dev/main.tf": environment("dev"),
  "aws/prod/main.tf": environment("prod"),
  "aws/prod/databases.tf": databases(["billing", "legacy", "orders", "users"]),
  "aws/dns/main.tf": dnsRecord(60),
  "aws/jobs/main.tf": jobs("core", "s3:PutObject", "arn:aws:s3:::releases/*"),
  "modules/service/main.tf": service(7),
};

/** Every branch starts at the first commit, and edits files that no other does. */
export const STORIES = {
  plain: {
    title: "A plain change",
    about: "Alice added a bucket and Bob approved. It has been applied and merged.",
    command: "plan infra@add-bucket aws/dev",
    branch: "add-bucket",
    commit: "Add a bucket for assets",
    files: {
      "aws/dev/bucket.tf": `${resource("assets_bucket", '{ name = "assets-dev", versioning = true }')}
output "assets_bucket" {
  value = terraform_data.assets_bucket.input.name
}
`,
    },
  },
  stale: {
    title: "A stale branch",
    about: "Cut before the bucket existed. It is planned on the latest main, so the bucket stays.",
    command: "plan infra@add-queue aws/dev",
    branch: "add-queue",
    commit: "Add a queue for e-mails",
    files: { "aws/dev/queue.tf": resource("email_queue", '{ name = "emails-dev", fifo = true }') },
  },
  countShift: {
    title: "A count shift",
    about: "One database leaves the middle of a list, and those after it would be replaced.",
    command: "plan infra@drop-legacy-db aws/prod",
    branch: "drop-legacy-db",
    commit: "Drop the legacy database",
    files: { "aws/prod/databases.tf": databases(["billing", "orders", "users"]) },
  },
  risk: {
    title: "One risk among many changes",
    about: "Forty log groups get a new tag. The same commit lets one policy do anything.",
    command: 'plan infra@retag-logs --reason "The platform team takes over the jobs"',
    branch: "retag-logs",
    commit: "Retag the log groups",
    files: { "aws/jobs/main.tf": jobs("platform", "*", "*") },
  },
  module: {
    title: "A module change",
    about: "No directory is named: tfchat finds both roots that use the module.",
    command: "plan infra@keep-logs-longer",
    branch: "keep-logs-longer",
    commit: "Keep logs for 30 days",
    files: { "modules/service/main.tf": service(30) },
  },
  drift: {
    title: "Drift",
    about: "Merged but never applied. A change made by hand would need a real cloud.",
    command: "drift infra",
    branch: "raise-dns-ttl",
    commit: "Raise the TTL of www",
    files: { "aws/dns/main.tf": dnsRecord(300) },
  },
} satisfies Record<string, Story>;
