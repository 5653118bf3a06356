# Two models, each at two efforts: four variants, from project+deepseek+low to project+qwen+high.
# Each model's key comes from its provider's variable: DEEPSEEK_API_KEY and DASHSCOPE_API_KEY.
variants:
  project:
    matrix:
      model:
        deepseek: deepseek/deepseek-flash
        qwen: dashscope/qwen-plus
      effort: [low, high]
