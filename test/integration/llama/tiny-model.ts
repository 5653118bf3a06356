// A GGUF model that llama-server can load, made without a download. It has one token a byte, and a layer of zeros,
// so the next token depends on the last one alone and `preference` is all that it knows.

const WIDTH = 288;
const ALIGNMENT = 32;
const [UINT32, INT32, FLOAT32, STRING, ARRAY] = [4, 5, 6, 8, 9];

/** GPT-2 vocabularies spell the bytes that do not print as the characters from U+0100 on. */
function byteTokens() {
  const prints = (byte: number) => /[!-~¡-¬®-ÿ]/.test(String.fromCharCode(byte));
  const bytes = Array.from({ length: 256 }, (_, byte) => byte);
  const hidden = bytes.filter((byte) => !prints(byte));
  return bytes.map((byte) => String.fromCharCode(prints(byte) ? byte : 256 + hidden.indexOf(byte)));
}

const [START, END, CALL] = ['<|im_start|>', '<|im_end|>', '<tool_call>'];
const TOKENS = [...byteTokens(), 'zz', START, END, CALL];
const TOKEN_TYPES = { [START]: 3, [END]: 3, [CALL]: 4 };

const TEMPLATE = [
  `{% if tools %}${START}system\n{{ tools | tojson }}${END}\n{% endif %}`,
  `{% for message in messages %}${START}{{ message.role }}\n{{ message.content or '' }}`,
  '{% for call in message.tool_calls or [] %}',
  `${CALL}{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>`,
  `{% endfor %}${END}\n{% endfor %}`,
  `{% if add_generation_prompt %}${START}assistant\n{% endif %}`,
].join('');

/** The logit of `next` after `last`. It says "zz" and ends; forbidden to end, it makes a short call of random letters. */
function preference(last: string, next: string) {
  if (last === TOKENS['\n'.charCodeAt(0)] && next === 'zz') return 40;
  if (next === END) return ['zz', '>'].includes(last) ? 60 : -20;
  if (next === CALL) return last === 'zz' ? 40 : -20;
  if ('"]}'.includes(next)) return 12;
  if (/^[a-z]$/.test(next)) return 10;
  return /^[!-~]$/.test(next) ? 2 : -20;
}

const bytesOf = (array: ArrayBufferView) => Buffer.from(array.buffer);
const uint32 = (value: number) => bytesOf(Uint32Array.of(value));
const uint64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const string = (text: string) => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);

function typed(value: string | number | string[] | number[]) {
  if (typeof value === 'string') return [uint32(STRING), string(value)];
  if (Array.isArray(value)) {
    const items = value.map((item) => (typeof item === 'string' ? string(item) : uint32(item)));
    return [uint32(ARRAY), uint32(typeof value[0] === 'string' ? STRING : INT32), uint64(value.length), ...items];
  }
  return Number.isInteger(value) ? [uint32(UINT32), uint32(value)] : [uint32(FLOAT32), bytesOf(Float32Array.of(value))];
}

const METADATA = {
  'general.architecture': 'llama',
  'llama.block_count': 1,
  'llama.context_length': 65_536,
  'llama.embedding_length': WIDTH,
  'llama.feed_forward_length': 32,
  'llama.attention.head_count': 1,
  'llama.attention.key_length': 32,
  'llama.attention.value_length': 32,
  'llama.attention.layer_norm_rms_epsilon': 1e-6,
  'tokenizer.chat_template': TEMPLATE,
  'tokenizer.ggml.model': 'gpt2',
  'tokenizer.ggml.pre': 'gpt-2',
  'tokenizer.ggml.tokens': TOKENS,
  'tokenizer.ggml.token_type': TOKENS.map((token) => TOKEN_TYPES[token] ?? 1),
  'tokenizer.ggml.merges': ['z z'],
  'tokenizer.ggml.bos_token_id': TOKENS.indexOf(START),
  'tokenizer.ggml.eos_token_id': TOKENS.indexOf(END),
};

function tensor(name: string, shape: number[], weight = (_column: number, _row: number) => 0) {
  const [columns, rows = 1] = shape;
  const data = Float32Array.from({ length: columns * rows }, (_, at) => weight(at % columns, Math.floor(at / columns)));
  return { name: `${name}.weight`, shape, data: bytesOf(data) };
}

export function tinyModel() {
  const tensors = [
    tensor('token_embd', [WIDTH, TOKENS.length], (column, token) => Number(column === token)),
    // Undoes the scaling that normalising gives a one-hot vector.
    tensor('output_norm', [WIDTH], () => WIDTH ** -0.5),
    tensor('output', [WIDTH, TOKENS.length], (last, next) => preference(TOKENS[last] ?? '', TOKENS[next])),
    ...['attn_norm', 'ffn_norm'].map((name) => tensor(`blk.0.${name}`, [WIDTH])),
    ...['attn_q', 'attn_k', 'attn_v', 'ffn_gate', 'ffn_up'].map((name) => tensor(`blk.0.${name}`, [WIDTH, 32])),
    ...['attn_output', 'ffn_down'].map((name) => tensor(`blk.0.${name}`, [32, WIDTH])),
  ];
  const offsetOf = (index: number) => tensors.slice(0, index).reduce((sum, { data }) => sum + data.length, 0);
  const header = Buffer.concat([
    Buffer.from('GGUF'),
    uint32(3),
    uint64(tensors.length),
    uint64(Object.keys(METADATA).length),
    ...Object.entries(METADATA).flatMap(([key, value]) => [string(key), ...typed(value)]),
    ...tensors.flatMap(({ name, shape }, index) => [
      string(name),
      uint32(shape.length),
      ...shape.map(uint64),
      uint32(0),
      uint64(offsetOf(index)),
    ]),
  ]);
  const padded = Buffer.concat([header], Math.ceil(header.length / ALIGNMENT) * ALIGNMENT);
  return Buffer.concat([padded, ...tensors.map(({ data }) => data)]);
}
