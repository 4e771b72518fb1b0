import type { Server } from '../../hetzner/resources.js';
import type { RobotServer } from '../../hetzner/robot.js';
import { contains } from '../syntax/ip.js';
import { toLabelValue } from '../syntax/labels.js';
import type { ServerRef } from '../syntax/provider-id.js';

/** A Cloud or Robot server, as far as a Node is concerned. */
export interface Machine extends ServerRef, Pick<Server, 'name' | 'labels' | 'ipv4' | 'ipv6Range' | 'networks'> {
  instanceType: string;
  region: string;
  zone: string;
}

/** The API no longer names data centres. Volumes and affinities depend on the zones that HCCM took from them. */
const zones: Partial<Record<string, string>> = {
  nbg1: 'nbg1-dc3',
  hel1: 'hel1-dc2',
  fsn1: 'fsn1-dc14',
  ash: 'ash-dc1',
  hil: 'hil-dc1',
  sin: 'sin-dc1',
};

export function cloudMachine(server: Server): Machine {
  const { type, location } = server;
  return { ...server, kind: 'cloud', instanceType: type, region: location, zone: zones[location] ?? location };
}

export function robotMachine({ number, name, product, datacenter, ipv4, ipv6Range }: RobotServer): Machine {
  const zone = toLabelValue(datacenter.toLowerCase());
  return {
    kind: 'robot',
    id: number,
    name,
    labels: {},
    ipv4,
    ipv6Range,
    networks: [],
    instanceType: toLabelValue(product),
    region: toLabelValue(zone.split('-')[0] ?? ''),
    zone,
  };
}

export function holdsPublicly({ ipv4, ipv6Range }: Pick<Machine, 'ipv4' | 'ipv6Range'>, ip: string): boolean {
  return ip === ipv4 || (ipv6Range !== undefined && contains(ipv6Range, ip));
}

export function holdsPrivately({ networks }: Pick<Machine, 'networks'>, ip: string, networkId?: number): boolean {
  return networks.some(
    (network) => network.id === (networkId ?? network.id) && [network.ip, ...network.aliases].includes(ip),
  );
}
