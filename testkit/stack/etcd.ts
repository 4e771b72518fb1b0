import { join } from 'node:path';
import { findTool } from '../tools/find.js';
import { goEnvironment } from './child.js';
import { Server } from './daemon.js';
import { loopback, reservePort } from './ports.js';
import { answersOk } from './wait.js';

export async function createEtcd(dir: string): Promise<{ etcd: Server; url: string }> {
  const url = `http://${loopback}:${await reservePort()}`;
  const peerUrl = `http://${loopback}:${await reservePort()}`;
  const args = [
    `--data-dir=${join(dir, 'etcd')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
    '--logger=zap',
    '--log-level=warn',
  ];
  // etcd 3.4 refuses to start on Arm without this.
  const env = { ...goEnvironment(dir), ETCD_UNSUPPORTED_ARCH: process.arch };
  const etcd = new Server('etcd', { command: await findTool('etcd'), args, env }, () => answersOk(`${url}/health`));
  return { etcd, url };
}
