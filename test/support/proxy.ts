import { once } from "node:events";
import { createServer } from "node:http";
import { connect, type AddressInfo } from "node:net";

/** An HTTP proxy on loopback that tunnels to one origin only, and keeps what its clients sent. */
export async function startProxy(origin: string) {
  const target = new URL(origin);
  const proxy = { address: "", sent: "", close: () => void server.close() };
  const server = createServer().on("connect", (request, client) => {
    client.on("error", () => client.destroy());
    if (request.url !== target.host) return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const upstream = connect(Number(target.port), target.hostname, () => {
      client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      client.on("data", (bytes) => (proxy.sent += bytes.toString("latin1")));
      client.pipe(upstream).pipe(client);
    });
    upstream.on("error", () => client.destroy());
    client.on("close", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}
