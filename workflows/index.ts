export { autoscaler } from './autoscaler.js';
export { node } from './node.js';
export { pool } from './pool.js';
export { robot } from './robot.js';
export { service } from './service.js';
export { sweep } from './sweep.js';
