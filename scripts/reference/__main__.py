from scripts.reference import PAGES

for path, generate in PAGES.items():
    path.write_text(generate())
