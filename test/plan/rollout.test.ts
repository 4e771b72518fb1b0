import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../lib/time.js';
import { blocked } from '../../plan/problem.js';
import { advance, type Rollout } from '../../plan/rollout.js';

interface Facts {
  isReady?: boolean;
  isBroken?: boolean;
  isDrained?: boolean;
  isGone?: boolean;
}

const replace: Rollout<Facts, string, 'create' | 'overlap' | 'drain' | 'undo'> = {
  name: 'replace',
  phases: {
    create: {
      steps: () => ['create'],
      exitEarly: ({ isBroken }) => (isBroken ? 'undo' : undefined),
      isDone: ({ isReady = false }) => isReady,
      next: 'overlap',
      onTimeout: 'undo',
      report: (_, timer) => timer.wait('Creating', 'Waiting for the successor'),
    },
    overlap: {
      timeout: () => 60 * MINUTE,
      runsDuringPause: true,
      isDone: (_, { isOverdue }) => isOverdue,
      next: 'drain',
      report: (_, timer) => timer.wait('Overlapping', 'Both serve', timer.deadline),
    },
    drain: {
      steps: () => ['evict'],
      isDone: ({ isDrained = false }) => isDrained,
      next: 'end',
      report: (_, timer) => timer.wait(timer.isOverdue ? 'Stuck' : 'Draining', 'Waiting for pods'),
    },
    undo: {
      steps: () => ['delete'],
      timeout: () => Infinity,
      isDone: ({ isGone = false }) => isGone,
      next: 'end',
      report: () => blocked('Undone', 'It was undone'),
    },
  },
};

const START = 1_000_000_000;
const timeout = 5 * MINUTE;
const at = (elapsed: number, phase: string, facts: Facts = {}, resumedAt?: number) =>
  advance(replace, { phase, since: START }, facts, { now: START + elapsed, timeout, resumedAt });

describe('a rollout', () => {
  it('stays in a phase that is not done, with its steps and a wait that names it', () => {
    expect(at(30 * SECOND, 'create')).toMatchObject({
      progress: { phase: 'create', since: START },
      steps: ['create'],
      problems: [{ severity: 'waiting', wait: { phase: 'replace: create', deadline: START + timeout } }],
      timedOut: undefined,
    });
  });

  it('looks again after a growing delay, and at the deadline at the latest', () => {
    const delays = [0, 30, 200, 290].map(
      (seconds) => (at(seconds * SECOND, 'create').problems[0]?.retryAt ?? 0) - START - seconds * SECOND,
    );
    expect(delays).toEqual([SECOND, 10 * SECOND, MINUTE, 10 * SECOND]);
  });

  it('starts the time of the next phase when it gets there', () => {
    expect(at(MINUTE, 'create', { isReady: true })).toMatchObject({
      progress: { phase: 'overlap', since: START + MINUTE },
      steps: [],
      problems: [{ retryAt: START + 61 * MINUTE }],
    });
  });

  it('skips phases whose goal is reached, and ends with nothing to store', () => {
    expect(at(60 * MINUTE, 'overlap', { isDrained: true })).toEqual({ steps: [], problems: [] });
  });

  it('rolls back at the deadline, and says which phase ran out', () => {
    expect(at(timeout - 1, 'create').progress?.phase).toBe('create');
    expect(at(timeout, 'create')).toMatchObject({
      progress: { phase: 'undo', since: START + timeout },
      steps: ['delete'],
      problems: [{ reason: 'Undone' }],
      timedOut: 'create',
    });
    expect(at(timeout, 'create', { isGone: true })).toEqual({ steps: [], problems: [], timedOut: 'create' });
  });

  it('leaves it to a roll-back step, where there is one, to store the phase that follows', () => {
    const create = { ...replace.phases.create, rollBack: (_: Facts, next: unknown) => JSON.stringify(next) };
    const table = { ...replace, phases: { ...replace.phases, create } };
    expect(advance(table, { phase: 'create', since: START }, {}, { now: START + timeout, timeout })).toMatchObject({
      progress: { phase: 'create', since: START },
      steps: [JSON.stringify({ phase: 'undo', since: START + timeout })],
      problems: [{ wait: { deadline: START + timeout } }],
    });
  });

  it('prefers success to a deadline that passed while nobody looked', () => {
    expect(at(2 * timeout, 'create', { isReady: true })).toMatchObject({
      progress: { phase: 'overlap' },
      timedOut: undefined,
    });
  });

  it('leaves a phase early before it asks whether it is done', () => {
    expect(at(0, 'create', { isReady: true, isBroken: true }).progress?.phase).toBe('undo');
  });

  it('goes on looking past a deadline that has no roll-back', () => {
    expect(at(2 * timeout, 'drain')).toMatchObject({
      steps: ['evict'],
      problems: [{ reason: 'Stuck', retryAt: START + 2 * timeout + MINUTE }],
    });
  });

  it('gives a phase its whole time again after a pause, unless it runs during one', () => {
    const resumedAt = START + 59 * MINUTE;
    expect(at(60 * MINUTE, 'create', {}, resumedAt).progress).toEqual({ phase: 'create', since: resumedAt });
    expect(at(60 * MINUTE, 'overlap', {}, resumedAt).progress?.phase).toBe('drain');
    expect(at(timeout, 'create', {}, START - 1).timedOut).toBe('create');
  });

  it('replaces a stored time in the future by the present, so that the deadline comes', () => {
    const now = START - 600 * MINUTE;
    const { progress } = at(now - START, 'create');
    expect(progress).toEqual({ phase: 'create', since: now });
    expect(advance(replace, progress!, {}, { now: now + timeout, timeout }).timedOut).toBe('create');
  });

  it('ignores the end of a pause that lies in the future, which would move the start with every plan', () => {
    expect(at(MINUTE, 'create', {}, START + 60 * MINUTE).progress?.since).toBe(START);
  });

  it.each(['verify', 'constructor'])('ends at the unknown stored phase %s', (phase) => {
    expect(at(0, phase)).toEqual({ steps: [], problems: [] });
  });

  it('stops in a table that loops, and gives a wait without a deadline none', () => {
    const phase = { isDone: () => true, timeout: () => Infinity };
    const loop: Rollout<object, never, 'a' | 'b'> = {
      name: 'loop',
      phases: {
        a: { ...phase, next: 'b', report: (_, timer) => timer.wait('Looping', 'Again') },
        b: { ...phase, next: 'a' },
      },
    };
    const { progress, problems } = advance(loop, { phase: 'a', since: 0 }, {}, { now: START, timeout });
    expect(progress).toEqual({ phase: 'a', since: START });
    expect(problems.map(({ wait }) => wait)).toEqual([{ phase: 'loop: a' }]);
  });
});
