import { readdirSync, readFileSync } from 'node:fs';

/** Every recorded run, of every release. */
export const recordings = readdirSync(new URL('.', import.meta.url), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.json'))
  .map((file) => {
    const text = readFileSync(new URL(file, import.meta.url), 'utf8');
    const { workflowId, workflowType, memo } = JSON.parse(text).events[0].workflowExecutionStartedEventAttributes;
    const format = memo?.fields?.format && Number(atob(memo.fields.format.data));
    return { file, text, format, workflowId: workflowId as string, type: workflowType.name as string };
  });
