export { isTainted } from './kube.js';
export { uninitializedTaint, type Node, type Service } from './manifests.js';
export { reservePort } from './ports.js';
export { startStack, taskQueue, type JoinOptions, type Stack, type StackOptions } from './stack.js';
export { waitFor } from './wait.js';
