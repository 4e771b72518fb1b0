// The variables of fencing and repair.
import { MINUTE } from '../../lib/time.js';
import { DEFAULT_TIMEOUT, type RepairPolicy } from '../../plan/repair/situation.js';
import { anyText } from '../../plan/syntax/values.js';
import { duration, optional, setting, toggle, type Values } from './declare.js';

// prettier-ignore
export const repairVariables = {
  LOTSE_FENCE: toggle(false, 'Gives a dead Node whose server is off the out-of-service taint, which [frees its pods and volumes](repair.md).'),
  LOTSE_FENCE_AFTER: setting(duration('1s'), '5m', 'How long a Node must not have been Ready to be fenced.'),
  LOTSE_REPAIR: toggle(false, 'Powers the running server of a dead Node off and on again, and fences the Node in between.'),
  LOTSE_REPAIR_AFTER: setting(duration('1s'), '10m', 'How long a Node must not have been Ready to be repaired.'),
  LOTSE_REPAIR_TIMEOUT: setting(duration('1s'), `${DEFAULT_TIMEOUT / MINUTE}m`, 'The deadline of each wait in a repair.'),
  NODE_NAME: optional(anyText, 'The Node that Lotse runs on, which it never repairs. The chart sets it.'),
};

export function repairPolicyFrom(
  variable: Values<typeof repairVariables>,
  self: RepairPolicy['self'],
): RepairPolicy | undefined {
  if (!variable.LOTSE_FENCE && !variable.LOTSE_REPAIR) return undefined;
  return {
    fenceAfter: variable.LOTSE_FENCE ? variable.LOTSE_FENCE_AFTER : undefined,
    repairAfter: variable.LOTSE_REPAIR ? variable.LOTSE_REPAIR_AFTER : undefined,
    timeout: variable.LOTSE_REPAIR_TIMEOUT,
    self,
  };
}
