about: Learned proposals against selective search, under the same maps and head. Run it with preset=modern
variants:
  selective search: {proposals.mode: turbo}
  learned: {proposals.mode: learned}
