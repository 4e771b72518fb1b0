// Temporal's defaults are for a fleet of servers. These are for one that serves one worker, from SQLite.
import { SEARCH_ATTRIBUTES } from '../lib/workflow-ids.js';

/** The first two decide throughput. A read-only root has no /tmp. */
const pragmas = ['journal_mode=WAL', 'synchronous=NORMAL', 'temp_store=MEMORY'];

const dynamicConfig = {
  'frontend.enableServerVersionCheck': false,

  // A web page could otherwise reach the server's HTTP API by pointing its own name at 127.0.0.1.
  'frontend.httpAllowedHosts': ['127.0.0.1:*'],

  // Latency.
  'system.enableActivityEagerExecution': true,
  'history.transferProcessorMaxPollRPS': 1000,
  // It allows for hosts whose clocks differ, and would stretch every short timer and retry to a second.
  'history.timerProcessorMaxTimeShift': '50ms',
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,

  // The search attributes exist from the start, so the namespace need not be read again for each task.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  'system.namespaceCacheRefreshInterval': '30s',

  // SQLite takes one writer at a time, so 512 goroutines for each queue would only hold memory.
  'history.transferProcessorSchedulerWorkerCount': 32,
  'history.timerProcessorSchedulerWorkerCount': 16,
  'history.visibilityProcessorSchedulerWorkerCount': 4,
  'history.memoryTimerProcessorSchedulerWorkerCount': 4,
  'history.archivalProcessorSchedulerWorkerCount': 1,
  'history.ReplicationProcessorSchedulerWorkerCount': 1,
  'history.ReplicationLowPriorityProcessorSchedulerWorkerCount': 1,
  'history.hostLevelCacheMaxSize': 512,

  // Background work for features that Lotse does not use.
  'system.enableParentClosePolicyWorker': false,
  'worker.taskQueueScannerEnabled': false,
  'worker.ScannerMaxConcurrentActivityTaskPollers': 1,
  'worker.ScannerMaxConcurrentWorkflowTaskPollers': 2,
  'frontend.WorkerHeartbeatsEnabled': false,
  'matching.nexusEndpointsRefreshInterval': '1h',
  // Not 0, which Temporal documents as off: server 1.31 then spins once a task queue has been idle for 5 minutes.
  'matching.ephemeralDataUpdateInterval': '1h',
  'metrics.breakdownByTaskQueue': false,
  'metrics.breakdownByPartition': false,
  'metrics.breakdownByBuildID': false,
};

export const TUNING_FLAGS = [
  ...pragmas.map((pragma) => `--sqlite-pragma=${pragma}`),
  ...SEARCH_ATTRIBUTES.map((name) => `--search-attribute=${name}=Keyword`),
  ...Object.entries(dynamicConfig).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
];

export const TUNING_VARIABLES = {
  // Go would let its heap double between two collections.
  GOGC: '50',
  GOMEMLIMIT: '256MiB',
  // It serves one thread of JavaScript, and handing work from core to core costs more than it gains.
  GOMAXPROCS: '1',
  GODEBUG: 'memprofilerate=0',
};
