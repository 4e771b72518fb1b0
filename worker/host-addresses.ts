// The addresses on this host's interfaces, read and changed with iproute2.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { codeOf } from '../lib/errors.js';
import { SECOND } from '../lib/time.js';
import type { Host, HostAddress } from '../plan/service/address/host-changes.js';
import { isIpv4 } from '../plan/syntax/ip.js';

/**
 * Marks an address as the agent's. The kernel keeps an address's metric, so the mark comes and goes with the address
 * and needs no file. It ranks no route, for these addresses have none. Labels are for IPv4 only, and `proto` needs Linux 5.18.
 */
const OUR_METRIC = 56873;

const linksSchema = z.array(
  z.object({
    ifname: z.string(),
    addr_info: z.array(z.object({ local: z.string(), metric: z.number().optional() })),
  }),
);
const routesSchema = z.array(z.object({ dev: z.string().optional() }));

/** Without `device`, a family's addresses belong on the interface of its default route. */
export async function readHost(device?: string): Promise<Host> {
  const links = linksSchema.parse(JSON.parse(await ip('-json', 'address', 'show')));
  return {
    addresses: links.flatMap(({ ifname, addr_info }) =>
      addr_info.map(({ local, metric }) => ({ ip: local, device: ifname, isOurs: metric === OUR_METRIC })),
    ),
    devices: { ipv4: device ?? (await defaultDevice('-4')), ipv6: device ?? (await defaultDevice('-6')) },
  };
}

export async function addAddress(address: HostAddress): Promise<void> {
  // Every candidate has the address, so it is no duplicate. Were it preferred, the host's own traffic would leave from it.
  const forIpv6 = isIpv4(address.ip) ? [] : ['nodad', 'noprefixroute', 'preferred_lft', '0'];
  await ip('address', 'add', ...nameOf(address), 'metric', String(OUR_METRIC), ...forIpv6);
}

export async function removeAddress(address: HostAddress): Promise<void> {
  await ip('address', 'delete', ...nameOf(address));
}

function nameOf(address: HostAddress): string[] {
  return [`${address.ip}/${isIpv4(address.ip) ? 32 : 128}`, 'dev', address.device];
}

async function defaultDevice(family: '-4' | '-6'): Promise<string | undefined> {
  // An `unreachable` route is listed with the loopback interface.
  const routes = await ip('-json', family, 'route', 'show', 'default', 'type', 'unicast');
  return routesSchema.parse(JSON.parse(routes))[0]?.dev;
}

async function ip(...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)('ip', args, { timeout: 10 * SECOND, maxBuffer: Infinity })).stdout;
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') throw new Error('the program ip is not on PATH: install iproute2', { cause });
    throw cause;
  }
}
