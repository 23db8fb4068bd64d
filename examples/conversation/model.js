// Stands in for a model: it runs what the user says as a command, and answers with the output.
import { randomUUID } from 'node:crypto';

export async function model(messages) {
  const { role, text } = messages.at(-1);
  // Like a real model, it never words a command the same way twice.
  return role === 'user' ? { role: 'model', command: `${text} # ${randomUUID()}` } : { role: 'model', text };
}
