// What the sweep does about steps that a pause, or observe mode, holds back.
import { metrics } from '../../lib/metrics.js';
import { inService } from '../../plan/service/pause.js';
import { isPause, observeMode } from '../../plan/pause.js';
import type { Problem } from '../../plan/problem.js';
import type { Context } from '../context.js';
import type { Finding } from '../kind.js';

/** For each difference that the last sweep found, whether it has been logged. */
const lastDifferences = new WeakMap<Context, Map<string, boolean>>();

function heldIn(problems: Problem[]): string[] {
  return problems.flatMap(({ heldBack = [] }) => heldBack.map(({ description }) => description));
}

function causesIn(problems: Problem[]): string[] {
  return problems.filter(isPause).map(({ message }) => message);
}

/**
 * Tells whether a workflow shows other pauses or held steps than there are. A paused workflow has no timer, and its
 * work may have been done by hand or by HCCM, so nothing else would wake it. `shown` is from its memo.
 */
export function outdatedPauses(findings: Finding[]): (finding: Finding, shown: string[]) => boolean {
  // A Node's workflow also shows steps that the survey finds for Services.
  const anywhere = new Set(
    findings.flatMap(({ key, problems }) => [
      ...causesIn(problems),
      ...heldIn(problems).map((description) => inService(key, description)),
    ]),
  );
  return ({ problems }, shown) => {
    const own = [...causesIn(problems), ...heldIn(problems)];
    return own.some((one) => !shown.includes(one)) || shown.some((one) => !own.includes(one) && !anywhere.has(one));
  };
}

export function measureHeldBack(findings: Finding[]): void {
  metrics.heldBack.reset();
  for (const { kind, problems } of findings) metrics.heldBack.inc({ kind }, heldIn(problems).length);
}

/** HCCM needs a moment for its own work, so a difference counts only if the next sweep still finds it. */
export function logLastingDifferences(context: Context, findings: Finding[]): void {
  const before = lastDifferences.get(context);
  const now = new Map<string, boolean>();
  for (const { workflowId, kind, key, problems } of findings) {
    const differences = [
      ...heldIn(problems.filter(({ reason }) => reason === observeMode.reason)).map((step) => `Lotse would ${step}`),
      ...problems
        .filter(({ severity }) => severity !== 'paused' && severity !== 'waiting')
        .map(({ message }) => `Lotse would report: ${message}`),
    ];
    for (const difference of new Set(differences)) {
      const id = `${kind} ${key} ${difference}`;
      const isLogged = before?.get(id);
      if (isLogged === false) context.log.warn({ workflowId }, difference);
      now.set(id, isLogged !== undefined);
    }
  }
  lastDifferences.set(context, now);
}
