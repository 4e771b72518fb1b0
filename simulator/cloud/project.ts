import { EventEmitter } from 'node:events';
import type { Allocator } from '../allocator.js';
import type { RobotAccount } from '../robot/account.js';
import type { Settings } from '../settings.js';
import { Actions, timestamp } from './actions.js';
import { Budget } from './budget.js';
import type { Catalog } from './catalog.js';
import type { CheckFault } from './check-faults.js';
import { Collection } from './collection.js';
import { Fleet } from './fleet.js';
import type { Labels } from './labels.js';
import type {
  CertificateRecord,
  FloatingIpRecord,
  LoadBalancerRecord,
  NetworkRecord,
  PrimaryIpRecord,
  Resource,
  ServerRecord,
  ServerStatus,
} from './records.js';

/** What all projects share. */
export interface Account {
  settings: Settings;
  allocator: Allocator;
  catalog: Catalog;
  robot: RobotAccount;
  projects: Project[];
}

export class Project {
  readonly tokens = new Map<string, { readOnly: boolean }>();
  readonly budget = new Budget();
  readonly actions: Actions;
  readonly fleet: Fleet;
  readonly checkFaults = new Set<CheckFault>();
  readonly servers = new Collection<ServerRecord>('server');
  readonly networks = new Collection<NetworkRecord>('network');
  readonly loadBalancers = new Collection<LoadBalancerRecord>('load_balancer');
  readonly certificates = new Collection<CertificateRecord>('certificate');
  readonly primaryIps = new Collection<PrimaryIpRecord>('primary_ip');
  readonly floatingIps = new Collection<FloatingIpRecord>('floating_ip');
  readonly events = new EventEmitter<{
    status: [server: ServerRecord, before: ServerStatus];
    assignment: [floatingIp: FloatingIpRecord, before: number | null];
  }>();

  constructor(
    readonly name: string,
    readonly account: Account,
  ) {
    this.actions = new Actions(account.allocator, account.settings);
    this.fleet = new Fleet(account.allocator);
  }

  /** The fields that every new resource has. */
  identity<Item extends Resource>(collection: Collection<Item>, name: string, labels: Labels = {}): Resource {
    collection.requireFreeName(name);
    return { id: this.account.allocator.id(), name, labels: { ...labels }, created: timestamp() };
  }
}

/** Checks a request without changing anything, and returns the step that makes the change. */
export type Operation<Item> = (project: Project, item: Item, body: unknown) => () => void;
