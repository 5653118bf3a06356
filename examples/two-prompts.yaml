# Is an edited prompt better? `prompts` names a folder whose files replace the built-in ones of the same name.
# Start your own with: reviewlab prompts export my-prompts
variants:
  original:
  edited:
    prompts: defects-first
