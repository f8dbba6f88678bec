import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** A loopback address in front of a test's Redis servers, as a managed one has. It can be moved to another. */
export async function startSwitch(firstUrl: string) {
  let target = new URL(firstUrl);
  const links = new Set<{ client: Socket; upstream: Socket }>();
  const stranded: { upstream: Socket; bytes: Buffer[] }[] = [];
  const sockets: Socket[] = [];
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const upstream = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    for (const socket of [client, upstream]) sockets.push(socket.on("error", () => {}));
    links.add({ client, upstream });
    client.pipe(upstream).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = new URL(firstUrl);
  url.port = String((server.address() as AddressInfo).port);
  return {
    url: url.href,
    /** New connections go there. Open ones stay where they are. */
    pointAt: (other: string) => void (target = new URL(other)),
    /** Open connections stay open, and nothing passes any more. */
    goSilent() {
      for (const { client, upstream } of links) {
        const bytes: Buffer[] = [];
        upstream.unpipe(client).resume();
        client
          .unpipe(upstream)
          .on("data", (chunk) => bytes.push(chunk))
          .resume();
        stranded.push({ upstream, bytes });
      }
      links.clear();
    },
    /** What was sent into the silence arrives after all. Resolves when the server has dealt with it. */
    async deliverLate() {
      const open = stranded.splice(0).filter(({ upstream }) => upstream.writable);
      await Promise.all(open.map(({ upstream, bytes }) => once(upstream.end(Buffer.concat(bytes)), "close")));
    },
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
