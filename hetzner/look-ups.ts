import { Cached } from '../lib/cached.js';
import type { Project } from './project.js';

/** Remembered answers by key, apart for each project, because another token may see another project. */
export class LookUps<T> {
  private readonly byProject = new WeakMap<Project, Map<string, Cached<T>>>();

  /** `since` is a reading of `monotonicNow()`, after which the answer must have been asked for. */
  get(project: Project, key: string, since: number, read: () => Promise<T>): Promise<T> {
    const answers = this.byProject.get(project) ?? new Map<string, Cached<T>>();
    const answer = answers.get(key) ?? new Cached(read);
    this.byProject.set(project, answers.set(key, answer));
    return answer.get(since);
  }
}
