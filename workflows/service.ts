import { initialState, objectKey, runLoop, type LoopState } from './loop.js';

/** `service/<namespace>/<name>` lives as long as the Service's load balancer or address. */
export function service(input?: Partial<LoopState>): Promise<void> {
  const key = objectKey();
  return runLoop(initialState(input), {
    main: (sync) => sync.converge('syncLoadBalancer', `check the load balancer of ${key}`),
    // While `main` waits out a failure, such as a refused certificate, targets and addresses must still follow the Nodes.
    targets: (sync) => sync.converge('syncLoadBalancer', `check the targets of ${key}`, { nodesOnly: true }),
  });
}
