// What planners return. Code reads the fields; the two texts are made from them last, for people.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Problem } from './problem.js';

export interface Change {
  kind: string;
}

export interface Step<C extends Change = Change> {
  /** Follows from the change alone, so that a later plan can be asked whether it still has this step. */
  id: string;
  change: C;
  /** The ID of the workflow that makes it. */
  owner: string;
  needs: {
    /** Hetzner and then Kubernetes must have been read just before. */
    freshReading: boolean;
    /** The ID of a step of the same plan that must be made first. */
    earlierStep?: string;
  };
  removal: boolean;
  /** Clients suffer until it is made, so it goes before other work. */
  endsOutage?: true;
  /** Exact, for `lotse plan`, the log and Events. */
  description: string;
  /** Short, for a row of the workflow's timeline. */
  summary: string;
  audit?: AuditEntry;
}

/** How a write goes on record, where its description would say too little outside its own workflow. */
export interface AuditEntry {
  change: string;
  /** The IDs of the workflows that it concerns. */
  concerns?: string[];
  /** It only notes that the step is about to be made. */
  isNote?: boolean;
  /** For a step that makes several writes side by side. Each of them gets a record of its own. */
  parts?: string[];
}

export interface StepPlan<C extends Change = Change> {
  steps: Step<C>[];
  problems: Problem[];
}

/** A change that this pass has tried in vain. The planner goes on without it and whatever needs it. */
export interface Refusal<C extends Change = Change> {
  change: C;
  /** Hetzner's error code, or `unknown` if the write may have taken effect all the same. */
  code: string;
  message: string;
}

/** `identity` is what makes two changes the same one, if that is less than all of it. */
export function stepFor<C extends Change>(
  change: C,
  details: Pick<Step, 'owner' | 'description'> & Partial<Pick<Step, 'summary' | 'removal' | 'audit'>>,
  identity: unknown = change,
): Step<C> {
  const { removal = false, summary = details.description } = details;
  const id = createHash('sha256').update(JSON.stringify(identity)).digest('hex').slice(0, 10);
  return { id, change, ...details, summary, removal, needs: { freshReading: removal } };
}

/** Makes each step wait for the one before it. */
export function inOrder<C extends Change>(steps: Step<C>[]): Step<C>[] {
  return steps.map((step, index) => after(steps[index - 1], step));
}

export function after<C extends Change>(earlier: Step | undefined, step: Step<C>): Step<C> {
  return { ...step, needs: { ...step.needs, earlierStep: earlier?.id } };
}

export function isReady({ needs }: Step): boolean {
  return needs.earlierStep === undefined;
}

export function refusalOf<C extends Change>(change: NoInfer<C>, refusals: Refusal<C>[]): Refusal<C> | undefined {
  // A refusal has been through a workflow's history, which drops undefined fields.
  const stored = (value: C): unknown => JSON.parse(JSON.stringify(value));
  return refusals.find(
    (one) => one.change.kind === change.kind && isDeepStrictEqual(stored(one.change), stored(change)),
  );
}
