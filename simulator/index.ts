import { Allocator } from './allocator.js';
import { CloudApi } from './cloud/api.js';
import { newCatalog, type Catalog } from './cloud/catalog.js';
import type { LoadBalancer } from './cloud/load-balancers.js';
import type { Account } from './cloud/project.js';
import { openProject, type ProjectConsole } from './console/project.js';
import { Contract } from './contract.js';
import { Faults } from './faults.js';
import { listen } from './http.js';
import { RequestLog, type LoggedRequest } from './log.js';
import { RobotAccount } from './robot/account.js';
import { RobotApi } from './robot/api.js';
import { defaultSettings, type Settings } from './settings.js';

export type { Certificate } from './cloud/certificates.js';
export type { Probe } from './cloud/check-faults.js';
export type { FloatingIp } from './cloud/floating-ips.js';
export type { Network } from './cloud/networks.js';
export type { PrimaryIp } from './cloud/primary-ips.js';
export type { Listener, Route } from './cloud/records.js';
export type { Server } from './cloud/servers.js';
export { healthyTargets } from './cloud/target-views.js';
export type { LoadBalancerSeed } from './console/load-balancers.js';
export type { ServerSeed } from './console/servers.js';
export type { Fault, FaultMatch } from './faults.js';
export type { RequestMatch } from './log.js';
export type { RobotServer } from './robot/account.js';
export type { LoadBalancer, LoggedRequest, ProjectConsole, Settings };

export interface SimulatorOptions extends Partial<Settings> {
  host?: string;
  /** By default any free port. */
  cloudPort?: number;
  robotPort?: number;
  token?: string;
}

/** The console of the project `default`, and everything that is not a project's own. */
export interface Simulator extends ProjectConsole {
  /** Ends in `/v1`. */
  cloudUrl: string;
  robotUrl: string;
  settings: Settings;
  /** Live: change it to make a server type unavailable or a load balancer type smaller. */
  catalog: Catalog;
  robot: RobotAccount;
  log: Omit<RequestLog, 'record' | 'announce'>;
  faults: Omit<Faults, 'take'>;
  /**
   * Calls `sample` right after each write that takes effect, before any other request is handled, with the load
   * balancers of the project `default` as they then are. Returns how to stop.
   */
  onWrite(sample: (loadBalancers: LoadBalancer[], request: LoggedRequest) => void): () => void;
  /** Whether failed logins have Robot refusing every call. */
  robotBlocked(): boolean;
  addProject(name: string): ProjectConsole;
  /** Fails if Lotse has sent a body that does not fit the OpenAPI document in HCLOUD_OPENAPI_FILE. */
  close(): Promise<void>;
}

export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const { host = '127.0.0.1', cloudPort = 0, robotPort = 0, token, ...overrides } = options;
  const given = Object.entries<unknown>(overrides).filter(([, value]) => value !== undefined);
  const settings: Settings = { ...defaultSettings, ...Object.fromEntries(given) };
  const allocator = new Allocator();
  const robot = new RobotAccount(allocator);
  const account: Account = { settings, allocator, robot, catalog: newCatalog(), projects: [] };
  const openApiFile = process.env.HCLOUD_OPENAPI_FILE;
  const contract = openApiFile ? new Contract(openApiFile) : undefined;
  const controls = { settings, faults: new Faults(), log: new RequestLog() };
  const environment = { ...controls, contract };

  const robotApi = new RobotApi(robot, settings);
  const cloudListener = await listen(new CloudApi(account, environment.faults), environment, host, cloudPort);
  const robotListener = await listen(robotApi, environment, host, robotPort).catch(async (error: unknown) => {
    await cloudListener.close();
    throw error;
  });

  const project = openProject(account, 'default', token);
  return {
    ...project,
    ...controls,
    cloudUrl: cloudListener.url,
    robotUrl: robotListener.url,
    catalog: account.catalog,
    robot,
    onWrite: (sample) => controls.log.onEffect((request) => sample(project.loadBalancers.list(), request)),
    robotBlocked: () => robotApi.blocked,
    addProject: (name) => openProject(account, name),
    async close() {
      await Promise.all([cloudListener.close(), robotListener.close()]);
      await contract?.verify();
    },
  };
}
