import type { Intent } from '../intent.js';
import { announce } from './announcers.js';
import { changeImage } from './autoscaler.js';
import { markNode, setReady, setScalingDown, switchServer } from './nodes.js';
import type { Begin } from './operation.js';
import { setPods } from './pods.js';
import { editService, needsCandidate } from './services.js';

/**
 * Ends every pause, lifts source ranges, gives every address a candidate and the pool a good image. One server that a
 * person has switched off stays off: with more, a brake would hold the pool.
 */
export function calmingDown(intent: Intent): Begin[] {
  intent.isCalm = true;
  const staysOff = intent.living.find(({ server, permanent }) => server === 'off' && !permanent);
  const forNodes = [...intent.members].flatMap((member): Begin[] => [
    (context) => (member.paused ? markNode(context, member, { paused: false }) : undefined),
    (context) =>
      member.permanent && (member.cordoned || member.excluded)
        ? markNode(context, member, { cordoned: false, excluded: false })
        : undefined,
    (context) => (member.permanent && member.scalingDown ? setScalingDown(context, member, false) : undefined),
    (context) => {
      if (member !== staysOff && member.server === 'off' && !member.isOffByLotse)
        switchServer(context, member, 'running');
      return member.server === 'running' && !member.ready ? setReady(context, member, true) : undefined;
    },
  ]);
  const forServices = [...intent.exposures].flatMap((exposure): Begin[] => [
    (context) => (exposure.paused ? editService(context, exposure, { paused: false }) : undefined),
    (context) =>
      exposure.side && needsCandidate(exposure) ? editService(context, exposure, { side: undefined }) : undefined,
    (context) =>
      exposure.hasSourceRanges && exposure.state === 'exposed'
        ? editService(context, exposure, { hasSourceRanges: false })
        : undefined,
    (context) => {
      const ready = Object.entries(exposure.pods ?? {}).filter(([, state]) => state === 'ready');
      return exposure.pods && setPods(context, exposure, Object.fromEntries(ready));
    },
    (context) => {
      const member = intent.living.find(({ kind, permanent }) => kind === 'cloud' && permanent);
      return exposure.announcer && member && announce(context, exposure, member);
    },
  ]);
  const { image, badImages, rollout } = intent.pool;
  const forPool: Begin = (context) => (image && badImages.has(image) ? changeImage(context, rollout) : undefined);
  return [...forNodes, ...forServices, forPool];
}
