// Holds a chat through the Vercel AI SDK, asks one more thing in a new chat, and prints each turn's text.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const { client, url, key, user, model, chats } = JSON.parse(process.argv[2]);
const create = { openai: createOpenAI, anthropic: createAnthropic }[client];
const provider = create({ baseURL: `${url}/v1`, apiKey: key, headers: { "X-User-Id": user } });
const weather = tool({ inputSchema: z.object({ location: z.string() }), execute: () => "Sunny" });

const replies = [];
for (const turns of chats) {
  const messages = [];
  for (const content of turns) {
    messages.push({ role: "user", content });
    const result = streamText({ model: provider(model), messages, tools: { weather }, stopWhen: isStepCount(2) });
    let text = "";
    for await (const part of result.stream) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta") text += part.text;
    }
    replies.push(text);
    messages.push(...(await result.responseMessages));
  }
}
console.log(JSON.stringify(replies));
