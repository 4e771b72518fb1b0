// What the address agent must add to its host's interfaces, and remove from them.
import { canonical, isIpv4 } from '../../syntax/ip.js';

export interface HostAddress {
  ip: string;
  device: string;
}

export interface Host {
  /** `isOurs` if an agent added it, this one or an earlier one. */
  addresses: (HostAddress & { isOurs: boolean })[];
  /** Where each family's addresses belong, if anywhere. */
  devices: { ipv4?: string; ipv6?: string };
}

export interface HostChanges {
  add: HostAddress[];
  remove: HostAddress[];
  /** Wanted, but the host has no interface for its family. */
  unplaced: string[];
}

/** A wanted address that somebody else has configured serves as it is, and stays theirs. */
export function planHostChanges(wanted: string[], { addresses, devices }: Host): HostChanges {
  const places = new Map(wanted.map(canonical).map((ip) => [ip, isIpv4(ip) ? devices.ipv4 : devices.ipv6]));
  const changes: HostChanges = { add: [], remove: [], unplaced: [] };
  for (const [ip, device] of places) {
    if (device === undefined) changes.unplaced.push(ip);
    else if (!addresses.some((one) => canonical(one.ip) === ip && one.device === device))
      changes.add.push({ ip, device });
  }
  for (const { ip, device } of addresses.filter(({ isOurs }) => isOurs)) {
    // A default route that is gone for a moment is no reason to give up an address.
    const belongs = places.has(canonical(ip)) && (places.get(canonical(ip)) ?? device) === device;
    if (!belongs) changes.remove.push({ ip, device });
  }
  return changes;
}
