import { choose } from '../cloud/catalog.js';
import { primaryIps, type PrimaryIp } from '../cloud/primary-ips.js';
import type { Project } from '../cloud/project.js';
import type { PrimaryIpRecord } from '../cloud/records.js';
import { newAddress } from '../cloud/servers.js';
import { Resources } from './resources.js';

export interface PrimaryIpSeed extends Partial<Omit<PrimaryIpRecord, 'location' | 'created'>> {
  name: string;
  location?: string;
}

export class PrimaryIps extends Resources<PrimaryIpRecord, PrimaryIp> {
  constructor(project: Project) {
    super(project, primaryIps);
  }

  /** By default a free IPv4 address in fsn1 that outlives whatever it is assigned to. */
  add({ name, id, labels, type = 'ipv4', location = 'fsn1', ...seed }: PrimaryIpSeed): PrimaryIp {
    const { project } = this;
    const primaryIp: PrimaryIpRecord = {
      ...project.identity(project.primaryIps, name, labels),
      type,
      ip: seed.ip ?? newAddress(project, type).ip,
      location: choose(project.account.catalog.locations, location, 'location'),
      blocked: seed.blocked ?? false,
      auto_delete: seed.auto_delete ?? false,
    };
    return this.store(primaryIp, id);
  }
}
