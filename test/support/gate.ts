import { EventEmitter, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

const EMPTY_STATE = JSON.stringify({ version: 4, serial: 1, lineage: "gate", outputs: {}, resources: [] });

/** Holds Terraform inside a resource until a test lets it go, so that no test needs a sleep. */
export class Gate extends EventEmitter {
  /** How many times Terraform has come to the gate. */
  arrivals = 0;
  #open = false;
  readonly #waiting: ServerResponse[] = [];
  readonly #server = createServer((_request, response) => {
    this.arrivals++;
    if (this.#open) response.end(EMPTY_STATE);
    else this.#waiting.push(response);
    this.emit("arrival");
  });

  static async start() {
    const gate = new Gate();
    await once(gate.#server.listen(0, "127.0.0.1"), "listening");
    return gate;
  }

  get url() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/`;
  }

  /** A resource whose creation waits here. `more` is HCL for its body, such as depends_on. */
  resource(name: string, more = "") {
    const wait = `require('node:http').get('${this.url}', (response) => response.resume())`;
    return `resource "terraform_data" "${name}" {
  ${more}

  provisioner "local-exec" {
    interpreter = ["node", "-e"]
    command     = "${wait}"
  }
}
`;
  }

  /** A data source that holds a plan here. Terraform ignores an interrupt while it waits. */
  data(name: string) {
    return `data "terraform_remote_state" "${name}" {
  backend = "http"
  config  = { address = "${this.url}" }
}
`;
  }

  /** A module whose download holds init here until it is interrupted. */
  module(name: string) {
    return `module "${name}" {\n  source = "git::${this.url}module.git"\n}\n`;
  }

  async reached(times = 1) {
    while (this.arrivals < times) await once(this, "arrival");
  }

  /** Resolves when all who were waiting have gone away. */
  async deserted() {
    for (const response of this.#waiting) if (!response.closed) await once(response, "close");
  }

  open() {
    this.#open = true;
    for (const response of this.#waiting.splice(0)) response.end(EMPTY_STATE);
  }

  shut() {
    this.#open = false;
  }

  close() {
    this.open();
    this.#server.close();
  }
}
