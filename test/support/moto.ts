import { createInterface } from "node:readline";
import { execa } from "execa";

const REGION = "us-east-1";

/** Starts moto, the AWS stand-in, on a free loopback port. Its settings send every AWS call there. */
export async function startMoto(settings: Record<string, string> = {}) {
  const server = execa("moto_server", ["--host", "127.0.0.1", "--port", "0"], {
    env: { PYTHONUNBUFFERED: "1", ...settings },
    stdin: "ignore",
    stdout: "ignore",
    buffer: false,
    reject: false,
  });
  const url = await new Promise<string>((resolve, reject) => {
    let log = "";
    createInterface(server.stderr).on("line", (line) => {
      log = `${log}\n${line}`.slice(-2000);
      const address = /Running on (http:\/\/127\.0\.0\.1:\d+)/.exec(line)?.[1];
      if (address) resolve(address);
    });
    void server.then(({ shortMessage }) => reject(new Error(`moto did not start: ${shortMessage}${log}`)));
  });

  /** Moto checks no signature, but routes by the service that the header names. */
  async function request(
    service: string,
    path: string,
    init: { method: string; headers?: Record<string, string>; body?: string },
  ) {
    const authorization = `AWS4-HMAC-SHA256 Credential=testing/20240101/${REGION}/${service}/aws4_request, SignedHeaders=host, Signature=0`;
    const response = await fetch(url + path, { ...init, headers: { ...init.headers, authorization } });
    const text = await response.text();
    if (!response.ok) throw new Error(`moto answered ${response.status}: ${text}`);
    return text;
  }

  return {
    url,
    /** For the engine's environment. `provider` and `backend` need it. */
    env: {
      AWS_ENDPOINT_URL: url,
      AWS_ACCESS_KEY_ID: "testing",
      AWS_SECRET_ACCESS_KEY: "testing",
      AWS_REGION: REGION,
      AWS_EC2_METADATA_DISABLED: "true",
    },
    provider: `provider "aws" {
  region                      = "${REGION}"
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
`,
    /** An S3 backend with locking. Call `createBucket` first. */
    backend: (bucket: string, key: string) => `terraform {
  backend "s3" {
    bucket                      = "${bucket}"
    key                         = "${key}"
    region                      = "${REGION}"
    endpoints                   = { s3 = "${url}" }
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
`,
    createBucket: (bucket: string) => request("s3", `/${bucket}`, { method: "PUT" }),
    /** Calls Systems Manager as someone working by hand would, for example `ssm("PutParameter", …)`. */
    async ssm(action: string, input: object) {
      const headers = { "content-type": "application/x-amz-json-1.1", "x-amz-target": `AmazonSSM.${action}` };
      return JSON.parse(await request("ssm", "/", { method: "POST", headers, body: JSON.stringify(input) }));
    },
    async stop() {
      server.kill();
      await server;
    },
  };
}
