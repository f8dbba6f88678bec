import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";

/** An HTTP server on a free port that only this machine can reach. */
export async function listenOnLoopback(): Promise<{ server: Server; port: number; origin: string }> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  return { server, port, origin: `http://127.0.0.1:${port}` };
}

export async function closeServer(server: Server): Promise<void> {
  server.close().closeAllConnections();
  await once(server, "close");
}

export async function freePort(): Promise<number> {
  const { server, port } = await listenOnLoopback();
  await closeServer(server);
  return port;
}
