import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials, status, type handleUnaryCall } from "@grpc/grpc-js";
import { asIs, methodsOf, withSocketFolder, type ProviderSchema } from "./plugin-protocol.ts";

/**
 * Above every system's highest process ID, since an engine that cannot connect kills the process that it was told
 * of. It also looks for that process after a second, so an answer that takes longer fails the command.
 */
const NO_PROCESS = 2 ** 31 - 1;

/**
 * Stands in for providers, by address, while `use` runs. It is given the value of TF_REATTACH_PROVIDERS and the
 * sockets' folder. `unanswered` are the calls that a real provider might have answered.
 */
export function serveSchemas<T>(
  schemas: Map<string, ProviderSchema>,
  use: (reattach: string, dir: string) => Promise<T>,
): Promise<{ result: T; unanswered: string[] }> {
  return withSocketFolder(async (dir) => {
    const servers: Server[] = [];
    const unanswered: string[] = [];
    const reattach: Record<string, object> = {};
    try {
      for (const [address, answers] of schemas) {
        const socket = join(dir, String(servers.length));
        const server = serverFor(answers, unanswered);
        servers.push(server);
        await promisify(server.bindAsync.bind(server))(`unix:${socket}`, ServerCredentials.createInsecure());
        reattach[address] = {
          Protocol: "grpc",
          ProtocolVersion: answers.protocol,
          Pid: NO_PROCESS,
          Test: true,
          Addr: { Network: "unix", String: socket },
        };
      }
      return { result: await use(JSON.stringify(reattach), dir), unanswered };
    } finally {
      for (const server of servers) server.forceShutdown();
    }
  });
}

function serverFor(answers: ProviderSchema, unanswered: string[]): Server {
  const server = new Server({ "grpc.enable_channelz": 0 });
  const methods = methodsOf(answers.protocol);
  for (const name of ["schema", "identities"] as const) {
    const answer: handleUnaryCall<Buffer, Buffer> = (_call, reply) =>
      answers[name] ? reply(null, answers[name]) : reply({ code: status.UNIMPLEMENTED });
    server.register(methods[name], answer, asIs, asIs, "unary");
  }
  // A later engine may ask for more, and quietly do without. The library has no public hook for such calls.
  const handlers = server["handlers"] as Map<string, unknown>;
  const find = handlers.get.bind(handlers);
  handlers.get = (method) => {
    if (!handlers.has(method) && !method.startsWith("/plugin.")) unanswered.push(method);
    return find(method);
  };
  return server;
}
