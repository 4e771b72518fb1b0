// How Lotse and the simulator are set up. Features that are off by default are switched on, and periods are shortened so
// that minutes hold hours' worth of sweeps and Robot windows. Everything else has its default.
import type { StackOptions } from '../stack/index.js';
import { announcerValues } from './operations/announcers.js';
import { autoscalerValues } from './operations/autoscaler.js';

/** Ten times the real limit, because each object's share of it must last through days' worth of operations. */
export const AMPLE_BUDGET = { limit: 36_000, refillPerSecond: 4000 };
export const REPAIR_AFTER_MS = 2000;
/** Longer than Lotse's longest wait after a failure. */
export const PATIENCE_MS = 6 * 60_000;

export function stackOptions(embedded = false, robotHourMs = 30_000): StackOptions {
  return {
    embedded,
    simulator: {
      latencyMs: 4,
      actionMs: (command) => (/_certificate$|^(create|rebuild)_server$/.test(command) ? 500 : 20),
      healthSecondMs: 10,
      robotHourMs,
    },
    chartValues: {
      addresses: announcerValues,
      autoscaler: autoscalerValues,
      pools: { enabled: true },
      fence: { enabled: true },
      repair: { enabled: true },
    },
    lotse: {
      env: {
        LOTSE_SWEEP_INTERVAL: '3s',
        HCLOUD_SERVER_CACHE_MAX_AGE: '2s',
        LOTSE_DIRECT_PATH_AFTER: '3s',
        LOTSE_LOAD_BALANCERS_CHANGE_TIMEOUT: '4s',
        LOTSE_LOAD_BALANCERS_MOVE_OVERLAP: '2s',
        LOTSE_ADDRESS_NAMESPACES: 'default',
        LOTSE_FENCE: 'true',
        LOTSE_FENCE_AFTER: '1s',
        LOTSE_REPAIR: 'true',
        LOTSE_REPAIR_AFTER: `${REPAIR_AFTER_MS}ms`,
        LOTSE_REPAIR_TIMEOUT: '6s',
        LOTSE_POOLS: 'true',
        LOTSE_AUTOSCALER_CONFIGMAP: autoscalerValues.configMap,
        LOTSE_AUTOSCALER_DEPLOYMENT: autoscalerValues.deployment,
        ROBOT_ENABLED: 'true',
        ROBOT_USER: '#ws+simulator',
        ROBOT_PASSWORD: 'simulator',
        ROBOT_CACHE_TIMEOUT: '2s',
        ROBOT_RATE_LIMIT_WAIT_TIME: '2s',
        LOTSE_ROBOT_HOUR: `${robotHourMs}ms`,
      },
    },
  };
}
