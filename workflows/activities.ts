import { proxyActivities, type ActivityOptions } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';

const options: ActivityOptions = {
  // An activity may queue behind a hundred routes, or wait for request budget. The heartbeat finds a dead one.
  startToCloseTimeout: '30 minutes',
  heartbeatTimeout: '4 seconds',
  // Only an attempt that lost its worker is retried here. Every other failure waits on a workflow timer.
  retry: { initialInterval: '100 ms', maximumAttempts: 3 },
};

export const activities = proxyActivities<Activities>(options);

/** Robot's limits count attempts, so its calls get one. */
export const { callRobot } = proxyActivities<Activities>({ ...options, retry: { maximumAttempts: 1 } });
