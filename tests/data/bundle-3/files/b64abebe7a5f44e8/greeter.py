print('2.0', file=open('seen', 'a'))
