import { announcerOperations, installAnnouncers } from './announcers.js';
import { autoscalerOperations, changeImage, deployAutoscaler, editBootScript, resizePool } from './autoscaler.js';
import { join, nodeOperations } from './nodes.js';
import type { Begin, Operation } from './operation.js';
import { podOperations } from './pods.js';
import { createService, serviceOperations } from './services.js';

export const operations: Operation[] = [
  ...nodeOperations,
  ...serviceOperations,
  ...podOperations,
  ...announcerOperations,
  ...autoscalerOperations,
];

/** The random part of a run begins with these, so that even a short one has a pool and Services of several kinds. */
export const openingOperations: Begin[] = [
  (context) => changeImage(context, 'replace'),
  ...Array<Begin>(5).fill(createService),
];

/** Every run begins with this cluster. */
export const firstOperations: Begin[] = [
  (context) => join(context, 'cloud', { side: 'left', permanent: true }),
  (context) => join(context, 'robot', { side: 'left', permanent: true }),
  (context) => join(context, 'cloud', { side: 'left' }),
  (context) => join(context, 'cloud', { side: 'right' }),
  (context) => join(context, 'cloud', { side: 'right' }),
  (context) => createService(context, { name: 'web' }),
  (context) => createService(context, { name: 'api' }),
  installAnnouncers,
  resizePool,
  editBootScript,
  deployAutoscaler,
];
