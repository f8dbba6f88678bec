import { lstat, mkdir, readFile, rename, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, credentials, status } from "@grpc/grpc-js";
import { TiedProcess } from "../../support/tied-process.ts";
import type { Isolation } from "../sandbox/isolation.ts";
import { MEGABYTE } from "../size-limits.ts";
import { checkAnswers } from "./messages.ts";
import { asIs, methodsOf, withSocketFolder, type ProviderSchema } from "./plugin-protocol.ts";

const POLL_MS = 20;
const HANDSHAKE = /^1\|([56])\|unix\|([^|]+)\|grpc(\||$)/;
const PLUGIN_ENV = {
  // No secret: it only tells a provider that it was not started by hand.
  TF_PLUGIN_MAGIC_COOKIE: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
  PLUGIN_PROTOCOL_VERSIONS: "5,6",
  TF_LOG_SDK: "off",
  CHECKPOINT_DISABLE: "1",
  AWS_EC2_METADATA_DISABLED: "true",
};

export interface Asking {
  isolation: Isolation;
  searchPath: string;
  timeoutMs: number;
}

/** Starts a provider in a sandbox of its own, with no credentials and no file of any branch. */
export function askProvider(program: string, o: Asking): Promise<ProviderSchema> {
  return withSocketFolder(async (dir) => {
    const home = join(dir, "p");
    await mkdir(home);
    const env = { ...PLUGIN_ENV, PATH: o.searchPath, HOME: home, TMPDIR: home };
    const command = o.isolation.wrap(
      { file: program, args: [], cwd: home, env },
      { readable: [dirname(program)], writable: [home] },
    );
    const provider = await TiedProcess.start(join(dir, "provider"), command);
    const deadline = Date.now() + o.timeoutMs;
    const watch = async <T>(result: () => Promise<T | undefined>): Promise<T> => {
      for (;;) {
        await refuseUnhealthy(provider, deadline);
        const found = await result();
        if (found !== undefined) return found;
        await sleep(POLL_MS);
      }
    };
    try {
      const line = await watch(
        async () => /^.*(?=\n)/.exec(await readFile(provider.stdoutPath, "utf8"))?.[0],
      );
      const [, protocol, named] = HANDSHAKE.exec(line) ?? [];
      if (!named) throw new Error("The provider's first line names no socket for protocol 5 or 6.");
      // Moved out of its reach first, so that no link of its making leads the bot to another socket.
      const socket = join(dir, "socket");
      await rename(join(home, basename(named)), socket);
      if (!(await lstat(socket)).isSocket()) throw new Error("What the provider named is no socket.");
      let hasSettled = false;
      const answers = call(socket, protocol === "5" ? 5 : 6, deadline);
      void answers.catch(() => undefined).then(() => (hasSettled = true));
      return await watch(async () => (hasSettled ? answers : undefined));
    } finally {
      await provider.kill();
      await provider.exited;
    }
  });
}

async function refuseUnhealthy(provider: TiedProcess, deadline: number): Promise<void> {
  if (Date.now() > deadline) throw new Error("The provider did not answer in time.");
  for (const path of [provider.stdoutPath, provider.stderrPath])
    if ((await stat(path)).size > MEGABYTE) throw new Error("The provider printed too much.");
  if (!provider.isRunning) throw new Error("The provider ended before it answered.");
}

async function call(socket: string, protocol: 5 | 6, deadline: number): Promise<ProviderSchema> {
  const client = new Client(`unix:${socket}`, credentials.createInsecure(), {
    "grpc.max_receive_message_length": 64 * MEGABYTE,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_channelz": 0,
  });
  const ask = (method: string) =>
    new Promise<Buffer | undefined>((resolve, reject) => {
      client.makeUnaryRequest(method, asIs, asIs, Buffer.alloc(0), { deadline }, (error, answer) =>
        error && error.code !== status.UNIMPLEMENTED ? reject(error) : resolve(answer),
      );
    });
  try {
    const methods = methodsOf(protocol);
    const schema = (await ask(methods.schema)) ?? Buffer.alloc(0);
    const answers = { protocol, schema, identities: await ask(methods.identities) };
    checkAnswers(answers);
    return answers;
  } finally {
    client.close();
  }
}
