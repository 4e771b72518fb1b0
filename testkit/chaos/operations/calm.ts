import type { Intent } from '../intent.js';
import { markNode, setReady, setScalingDown, switchServer } from './nodes.js';
import type { Begin } from './operation.js';
import { editService, needsCandidate } from './services.js';

/** Ends every pause, and gives every address a candidate. A server that a person has switched off may stay off. */
export function calmingDown(intent: Intent): Begin[] {
  intent.isCalm = true;
  const forNodes = [...intent.members].flatMap((member): Begin[] => [
    (scene) => (member.paused ? markNode(scene, member, { paused: false }) : undefined),
    (scene) =>
      member.permanent && (member.cordoned || member.excluded)
        ? markNode(scene, member, { cordoned: false, excluded: false })
        : undefined,
    (scene) => (member.permanent && member.scalingDown ? setScalingDown(scene, member, false) : undefined),
    (scene) => {
      if (member.permanent && member.server === 'off' && !member.isOffByLotse) switchServer(scene, member, 'running');
      return member.server === 'running' && !member.ready ? setReady(scene, member, true) : undefined;
    },
  ]);
  const forServices = [...intent.exposures].flatMap((exposure): Begin[] => [
    (scene) => (exposure.paused ? editService(scene, exposure, { paused: false }) : undefined),
    (scene) =>
      exposure.side && needsCandidate(exposure) ? editService(scene, exposure, { side: undefined }) : undefined,
  ]);
  return [...forNodes, ...forServices];
}
