import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpBackend } from "../support/http-backend.ts";
import { Dice } from "./dice.ts";
import { merged, type Apply, type Code } from "./records.ts";

export interface Visit {
  id: string;
  root: string;
  code: Code;
  /** Terraform's working directory, which tells the worker. */
  folder: string;
  start: number;
  end?: number;
}

/** Every apply calls here from a provisioner, and is kept for a moment so that an overlap would show. */
export class Witness {
  readonly visits: Visit[] = [];
  /** An apply that contains one of these stamps fails, once, and prints the planted secrets. */
  readonly doomed = new Set<string>();
  /** Runs while Terraform waits in the middle of its apply. */
  onVisit: (visit: Visit) => Promise<void> | void = () => {};
  readonly #seed: number;
  readonly #server = createServer((request, response) => void this.#receive(request, response));

  private constructor(seed: number) {
    this.#seed = seed;
  }

  static async start(seed: number) {
    const witness = new Witness(seed);
    await once(witness.#server.listen(0, "127.0.0.1"), "listening");
    return witness;
  }

  /** The backend has no lock address: Terraform's own lock would hide a failure of the bot's. */
  rootModule(root: string, backend: HttpBackend) {
    const { port } = this.#server.address() as AddressInfo;
    const query = `root=${root}&id=\${self.id}&code=\${join(",", local.code)}&folder=\${urlencode(path.cwd)}`;
    return `terraform {
  backend "http" {
    address = "${backend.address(root)}"
  }
}

variable "password" {
  type      = string
  sensitive = true
}

locals {
  code = [for name in fileset(path.module, "*.stamp") : file("\${path.module}/\${name}")]
}

resource "terraform_data" "witness" {
  input            = var.password
  triggers_replace = local.code

  provisioner "local-exec" {
    interpreter = ["node", "-e"]
    command     = <<-END
      require("node:http").get("http://127.0.0.1:${port}/?${query}", (response) => {
        console.log(process.env);
        process.exit(response.statusCode === 200 ? 0 : 1);
      });
    END
  }
}
`;
  }

  /** An apply lasts until the first state that has its resource's ID. */
  applies(backend: HttpBackend): Apply[] {
    const writes = backend.requests.filter(({ method, status }) => method === "POST" && status === 200);
    return this.visits.map(({ id, root, code, start, end = Date.now() }) => {
      const write = writes.find(({ name, body }) => name === root && body.includes(id));
      return { id, root, code, start, end: Math.max(end, write?.at ?? 0), saved: write !== undefined };
    });
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #receive(request: IncomingMessage, response: ServerResponse) {
    const query = new URL(request.url ?? "", "http://127.0.0.1").searchParams;
    const field = (name: string) => query.get(name) ?? "";
    const code = merged(field("code").split(","));
    const visit: Visit = {
      id: field("id"),
      root: field("root"),
      code,
      folder: field("folder"),
      start: Date.now(),
    };
    this.visits.push(visit);
    response.on("close", () => (visit.end = Date.now()));
    const fails = code.some((stamp) => this.doomed.delete(stamp));
    await this.onVisit(visit);
    await sleep(new Dice(this.#seed, ...code).between(500, 2000));
    response.writeHead(fails ? 500 : 200).end();
  }
}
