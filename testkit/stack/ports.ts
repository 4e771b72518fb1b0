import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const loopback = '127.0.0.1';

// Below the ephemeral ranges of Linux and macOS, so no outgoing connection takes a port while its server is down.
const firstPort = 20_000;
const lastPort = 29_999;
const attempts = 200;

/**
 * A free TCP port that no other stack will get while this process lives, even if nothing listens on it.
 * The claim is a UDP socket on the same number: it is atomic across processes, and the kernel releases it.
 */
export async function reservePort(): Promise<number> {
  for (let attempt = 0; attempt < attempts; attempt++) {
    const port = randomInt(firstPort, lastPort + 1);
    const claim = createSocket('udp4');
    try {
      await once(claim.bind(port, loopback), 'listening');
      const probe = createServer();
      await once(probe.listen(port, loopback), 'listening');
      await once(probe.close(), 'close');
      claim.unref();
      return port;
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
  throw new Error(`No free port between ${firstPort} and ${lastPort}`);
}
